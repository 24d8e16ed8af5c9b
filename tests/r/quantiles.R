# Writes quantiles_input.csv and quantiles_limma.csv (samples in rows). Run in this folder.
set.seed(1)
x <- matrix(rnbinom(60, size = 1, mu = 40), 15, dimnames = list(paste0("g", 1:15), NULL))
x[c(2, 5, 9), 1] <- 0
x[c(3, 4), 2] <- NA
write.csv(t(x), "quantiles_input.csv", row.names = FALSE)
write.csv(t(limma::normalizeQuantiles(x)), "quantiles_limma.csv", row.names = FALSE)
