# Writes downstream.json: samr, wilcox.test and chisq.test on inputs that the tests rebuild or read from it.
# Run in this folder. Made with R 4.2.2 and samr 3.0.
library(samr)

# Expression from a formula, so that only the answers need storing. tests/differential/test_sam.py repeats it.
expression <- function(n_genes, n_constant) {
  gene <- seq_len(n_genes)
  noise <- outer(gene, 1:11, function(g, s) ((g * g * 31 + g * s * s * 17 + s * s * s * 101) %% 1009) / 1009)
  x <- 5 + gene %% 7 + noise * (0.1 + (gene %% 97) / 50) + outer((gene %% 5 == 0) * sin(gene), 1:11 > 5)
  x[seq_len(n_constant), ] <- 6.3
  x
}
sam <- function(n_genes, n_constant) {
  data <- list(x = expression(n_genes, n_constant), y = 1 + (1:11 > 5), logged2 = TRUE)
  capture.output(fit <- samr(data, resp.type = "Two class unpaired", nperms = 10, random.seed = 1))
  list(n_genes = n_genes, n_constant = n_constant, s0 = unname(fit$s0), every_20th = fit$tt[seq(1, n_genes, 20)])
}

set.seed(1)
wilcoxon <- function(n_case, n_control, digits, paired = FALSE) {
  x <- round(runif(n_case, 0.1, 0.6), digits)
  y <- round(runif(n_control, 0, 0.5), digits)
  # Rounded again, so that equal differences tie.
  test <- suppressWarnings(if (paired) wilcox.test(round(x - y, digits)) else wilcox.test(x, y))
  list(case = x, control = y, paired = paired, statistic = unname(test$statistic), p_value = test$p.value)
}
chi_square <- function(cells) {
  table <- matrix(cells, 2)
  test <- suppressWarnings(chisq.test(table))
  list(cells = cells, chi2 = unname(test$statistic), p_chi2 = test$p.value, p_fisher = fisher.test(table)$p.value)
}

answers <- list(
  sam = list(sam(200, 0), sam(600, 0), sam(800, 0), sam(1500, 7)),
  wilcoxon = list(
    wilcoxon(9, 15, 5), wilcoxon(49, 30, 6), wilcoxon(50, 4, 6), wilcoxon(8, 7, 1),
    wilcoxon(12, 12, 5, TRUE), wilcoxon(12, 12, 1, TRUE), wilcoxon(50, 50, 6, TRUE)
  ),
  chi_square = list(chi_square(c(30, 70, 50, 850)), chi_square(c(1, 4, 3, 992)), chi_square(c(10, 90, 91, 809)))
)
jsonlite::write_json(answers, "downstream.json", auto_unbox = TRUE, digits = I(12))
