"""The words by which headers tell ids and annotations from measurements."""

import re

_SAMPLE = "sample|mixture|patient|subject|donor|specimen|participant|individual|library|barcode|run"
_GENE = "gene|symbol|probe|feature|transcript|ensembl|entrez|hgnc|hugo|mgi|refseq|ncbi|affy|ilmn|idref"
_ID = "id|uniprot|identifier|name|number|index|row|accession|code|celltype|population"
_ABOUT_GENES = (
    "length|len|width|size|gc|chr|chrom|chromosome|seqname|scaffold|strand|position|locus|location|cytoband|"
    "biotype|description|title|annotation|alias|gweight"
)
_ABOUT_SAMPLES = "age|sex|gender|batch|bmi|rin|group|day|visit|timepoint|lane|plate|replicate|note|comment"
_SPREADS = "sd|sem|mad|iqr|(?:std?|standard)(?:dev|deviation|err|error)|std"
_STATISTICS = "aveexpr|logcpm|lfcse|stat|fdr|rank|absolutescore|m(?:ax|in)(?:imum)?|sum|mean|average"
# These mean nothing alone: "Stable", "Input" and "Target cells" may well name samples.
_QUALIFIERS = (
    "official|external|stable|version|short|of|in|set|ref|no|nr|geo|target|tracking|input|cell|type|cluster|"
    "eff|effective|exon|exonic|tx|cds|bp|kb|content|percent|percentage|pct|tax|year|log2|adj|sigscore|total"
)


def _phrase(*words: str) -> re.Pattern[str]:
    """Matches a run of words and qualifiers that has at least one of the words."""
    core = "|".join(words)
    return re.compile(f"(?:(?:{_QUALIFIERS})s?)*(?:{core})s?(?:(?:{core}|{_QUALIFIERS})s?)*")


_ID_HEADER = _phrase(_SAMPLE, _GENE, _ID)
_BESIDE_SAMPLES = _phrase(_SAMPLE, _GENE, _ID, _ABOUT_GENES, _ABOUT_SAMPLES, _STATISTICS, _SPREADS)
_BESIDE_GENES = _phrase(_SAMPLE, _ID, _ABOUT_SAMPLES)
_BOUND = _phrase(_GENE, _ABOUT_GENES, "start|end|stop")
_CORNER = re.compile(r"#|no\.?|nr\.?|unnamed: 0|hybridization ref|composite element ref", re.I)
_DETECTION = re.compile(r"detection|abscall|nbeads|beadstd")
_UNIT = re.compile(
    r"(?<![a-z])(?:(?:log2?|raw|read|num|est|expected|scaled|norm|normali[sz]ed)?(?:tpm|[fr]pkm|cpm|counts?"
    r"|reads)|raw|norm|normali[sz]ed|log2?|vst|rlog|tmm|uq|(?:expected|est|scaled)(?=.(?:count|estimate))"
    r"|estimate|coverage|unstranded|stranded.?(?:first|second))(?![a-z])",
    re.I,
)
# Words within a header, as in "ACR_vs_Stable.logFC" or "Mean (controls)".
_TEST = re.compile(
    r"\b(?:log ?\d* ?(?:fc|ratio)|l2fc|fold ?change|[pq] ?(?:val|value|adj|adjust|adjusted)s?|adj ?p"
    r"|bonferroni|fwer|s ?value|pp[de]e|statistic|correlation|rmse|dispersion|z ?score|\w+ vs \w+)\d*\b"
)
_MEAN = re.compile(r"\b(?:(?:base)?mean|avg(?! signal)|average|median|st ?dev|variance)s?\d*\b")
# These may name samples too (frontal cortex, first-degree relative), so they count only beside the above.
_SHORT = re.compile(r"\b(?:l?fc|fdr|ave|st?d|sem?|cv|var|stat|bh|prob|df|lrt?|value [12])\b(?! ?\d)")
_SUMMARY = re.compile(
    r"__\w+|N_(?:unmapped|multimapping|nofeature|ambiguous)|no_feature|ambiguous|too_low_aqual|not_aligned|"
    r"alignment_not_unique|(?:grand |sub)?totals?(?:[ _](?:counts|reads))?:?|summe?|mean|average|median|"
    r"gesamt|sd|stdev|eweight",
    re.I,
)


def squeeze(name: str) -> str:
    """A header without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    is_lettered = name[-2:].lower() in (" s", "_s", "-s", ".s") or (name[-1:] == "S" and not name.isupper())
    return len(name) <= 40 and not is_lettered and bool(pattern.fullmatch(squeeze(name)))


def names_ids(name: str) -> bool:
    """Whether a header, such as "Gene ID" or "sample", stands over names."""
    return bool(_CORNER.fullmatch(name)) or _fits(_ID_HEADER, name)


def names_genes(name: str) -> bool:
    return names_ids(name) and bool(re.search(_GENE, squeeze(name)))


def names_samples(name: str) -> bool:
    return names_ids(name) and bool(re.search(_SAMPLE, squeeze(name)))


def annotations(header: list[str]) -> set[int]:
    """Among columns of samples or cell types, those whose header says that they hold no measurements."""
    named = {j for j, name in enumerate(header) if names_ids(name) or _fits(_BESIDE_SAMPLES, name)}
    named |= {j for j, name in enumerate(header) if _DETECTION.search(squeeze(name))} | statistics(header)
    # A bare "Start" or "End" may be a time point, unless the table also has chromosomes.
    placed = any(re.match("chr|seqname|strand", squeeze(header[j])) for j in named)
    return named | {j for j, name in enumerate(header) if _fits(_BOUND, name) and (placed or len(name) > 5)}


def statistics(header: list[str]) -> set[int]:
    """The names of test statistics and of means. A table of means alone, such as a signature, keeps them."""
    spaced = [re.sub(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])", " ", name).lower().strip() for name in header]
    tests, means, short = ({j for j, n in enumerate(spaced) if p.search(n)} for p in (_TEST, _MEAN, _SHORT))
    if tests:
        letters = set("btpqz")
        if not {"A", "C", "D"} <= set(header):  # or else samples are lettered
            letters |= set("FPWZ")
        if "t" in header:  # limma's log odds
            letters.add("B")
        return tests | means | short | {j for j, name in enumerate(header) if name in letters}
    if not means:
        return set()
    others = [j for j, name in enumerate(header) if j and name and not names_ids(name)]
    has_samples = set(others) - means - short
    return means | short if has_samples else short


def annotations_among_genes(header: list[str]) -> set[int]:
    """The same among genes, where ``GC``, ``RANK`` and ``IDS`` are genes."""
    named = (j for j, name in enumerate(header) if _CORNER.fullmatch(name) or _fits(_BESIDE_GENES, name))
    return {j for j in named if header[j].upper() != "IDS"}


def split_unit(name: str) -> tuple[str, str]:
    """The sample and the unit in a header such as "s1_TPM". Either may be empty."""
    return _UNIT.sub("", name).strip(" _.-:|()[]"), "".join(_UNIT.findall(name)).lower()


def is_summary(name: str) -> bool:
    """Whether a row is a total, or counts the reads that belong to no gene."""
    return bool(_SUMMARY.fullmatch(name)) and name != "sd"  # a fly gene
