"""The words by which headers tell ids and annotations from samples."""

import re

_SAMPLE = "sample|mixture|patient|subject|donor|specimen|participant|individual|library|barcode|run"
_GENE = "gene|symbol|probe|feature|transcript|ensembl|entrez|hgnc|hugo|mgi|refseq|ncbi|affy|ilmn|ensg|uniprot|mirna"
_ID = "id|identifier|name|ref|set|number|no|nr|index|row|accession|code|geo|target|tracking|input|cell|type|x"
_FILLER = "official|external|stable|version|short|of|in|unnamed|cluster|hybridization|composite|element"
_ABOUT_GENES = (
    "length|len|width|size|bp|kb|eff|effective|exon|exonic|tx|cds|gc|content|percent|percentage|pct|chr|chrom|"
    "chromosome|seqname|scaffold|strand|position|pos|locus|location|band|biotype|description|title|annotation|"
    "alias|note|comment|tax|gi|gweight"
)
_ABOUT_SAMPLES = "age|year|sex|gender|batch|bmi|rin|group|day|visit|time|point|lane|plate|replicate"
_STATISTICS = (
    "mean|basemean|average|avg|aveexpr|median|sd|stdev|variance|logfc|log2fc|log2|fold|change|logcpm|lfcse|stat|"
    "pvalue|pval|padj|adj|fdr|qvalue|rank|correlation|rmse|absolutescore|sigscore"
)


def _any_run_of(*words: str) -> re.Pattern[str]:
    return re.compile(f"(?:(?:{'|'.join(words)})s?)+")


_ID_HEADER = _any_run_of(_SAMPLE, _GENE, _ID, _FILLER)
_ANNOTATION = _any_run_of(_SAMPLE, _GENE, _ID, _FILLER, _ABOUT_GENES, _ABOUT_SAMPLES, _STATISTICS)
_BOUND = _any_run_of(_GENE, _ABOUT_GENES, "start|end|stop")
_DETECTION = re.compile(r"detection|abscall|nbeads|beadstd")
_UNIT = re.compile(
    r"(?:tpm|[fr]pkm|numreads|estcounts|expectedcount|rawcount|scaledestimate|unstranded|stranded|coverage)"
    r"(?:uq)?(?:unstranded|first|second)?"
)
_SUMMARY = re.compile(
    r"__\w+|N_(?:unmapped|multimapping|nofeature|ambiguous)|no_feature|ambiguous|too_low_aqual|not_aligned|"
    r"alignment_not_unique|(?:grand |sub)?totals?(?:[ _].*)?:?|summe?|mean|average|median|gesamt|eweight",
    re.I,
)


def squeeze(name: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    return len(name) <= 40 and bool(pattern.fullmatch(squeeze(name)))


def names_ids(name: str) -> bool:
    """Whether a header, such as "Gene ID" or "sample", stands over names."""
    return name in ("#", "Unnamed: 0") or _fits(_ID_HEADER, name)


def names_genes(name: str) -> bool:
    return names_ids(name) and bool(re.search(f"{_GENE}|idref", squeeze(name)))


def names_samples(name: str) -> bool:
    return names_ids(name) and bool(re.search(_SAMPLE, squeeze(name)))


def annotations(header: list[str]) -> list[int]:
    """The columns whose header says that they hold no measurements."""
    named = {j for j, name in enumerate(header) if names_ids(name) or _fits(_ANNOTATION, name)}
    named |= {j for j, name in enumerate(header) if _DETECTION.search(squeeze(name))}
    # A bare "Start" or "End" may be a time point, unless the table also has chromosomes.
    placed = any(re.match("chr|seqname|strand", squeeze(header[j])) for j in named)
    named |= {j for j, name in enumerate(header) if _fits(_BOUND, name) and (placed or len(name) > 5)}
    return sorted(named)


def units(header: list[str]) -> list[str]:
    """The headers that name a unit of expression and no sample."""
    return [name for name in header if _UNIT.fullmatch(squeeze(name))]


def is_summary(name: str) -> bool:
    """Whether a row is a total, or counts the reads that belong to no gene."""
    return bool(_SUMMARY.fullmatch(name))
