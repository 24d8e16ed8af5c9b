# Writes limma_input.csv (log2, samples in rows) and limma_output.csv with limma 3.54. Run in this folder.
library(limma)
set.seed(1)
y <- factor(c(0, 0, 0, 0, 1, 1, 1, 2, 2))
x <- round(8 + matrix(rnorm(300), 100)[, y] + matrix(rnorm(900), 100) * exp(rnorm(100, -1, 0.6)), 2)
design <- model.matrix(~ 0 + y)
fit <- eBayes(contrasts.fit(lmFit(x, design), makeContrasts(y0 - y1, y0 - y2, y1 - y2, levels = design)))
top <- unique(unlist(lapply(1:3, function(k) rownames(topTable(fit, k, number = 5)))))
write.csv(data.frame(y, t(x)), "limma_input.csv", row.names = FALSE)
write.csv(data.frame(variance = signif(fit$s2.post, 9), top = as.numeric(1:100 %in% top)), "limma_output.csv",
          row.names = FALSE)
