# Writes designs_input.csv (a sample sheet and log2 values) and designs_output.csv with limma 3.54 and statmod. Run in this folder.
library(limma)
set.seed(1)
s <- data.frame(subject = rep(sprintf("p%02d", 1:12), each = 2), time = c("pre", "post"),
                arm = rep(c("a", "b", "c"), each = 8), dose = round(runif(24, 0, 10), 1), batch = sample(c("x", "y"), 24, TRUE))
s$time <- factor(s$time, c("pre", "post"))
spread <- exp(rnorm(9, -1, 0.4))
x <- 8 + (matrix(rnorm(108), 9)[, factor(s$subject)] + matrix(rnorm(216), 9)) * spread
x <- round(x + outer(rnorm(9, 0, 0.4), (s$time == "post") * (s$arm != "a")), 3)
colnames(x) <- NULL
test <- function(name, design, columns, values = x, ...) {
  fit <- eBayes(lmFit(values, design, ...))
  do.call(rbind, lapply(columns, function(k) with(topTable(fit, k, Inf, sort.by = "none"),
    data.frame(design = name, log2_fold_change = signif(logFC, 7), fdr = signif(adj.P.Val, 7)))))
}
changes <- with(s, cbind(model.matrix(~ subject + time), b = (time == "post") * (arm == "b"), c = (time == "post") * (arm == "c")))
first <- s$time == "pre"
some <- s$time == "post" | s$arm == "b"
partly <- model.matrix(~ time, s[some, ])
write.csv(rbind(
  test("groups", model.matrix(~ batch + dose + arm, s), c("armb", "armc")),
  test("quantity", model.matrix(~ arm + dose, s), "dose"),
  test("pairs", model.matrix(~ subject + time, s), "timepost"),
  test("interaction", changes, c("b", "c")),
  test("repeats", model.matrix(~ arm, s[first, ]), c("armb", "armc"), (x[, first] + x[, !first]) / 2),
  test("partly paired", partly, "timepost", x[, some], block = s$subject[some],
       correlation = duplicateCorrelation(x[, some], partly, block = s$subject[some])$consensus)
), "designs_output.csv", row.names = FALSE)
write.csv(data.frame(s, t(x)), "designs_input.csv", row.names = FALSE)
