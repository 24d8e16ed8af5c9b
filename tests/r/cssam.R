# csSAM's statistic from R's own least squares, on a small simulated cohort. Run in this folder.
set.seed(1)
n <- 22
case <- seq_len(n) > 12
W <- matrix(rgamma(n * 3, c(6, 3, 1)), n, byrow = TRUE, dimnames = list(NULL, c("a", "b", "c")))
W <- round(W / rowSums(W), 4)
X <- round(W %*% matrix(rlnorm(3 * 30, 5), 3) * rlnorm(n * 30, 0, 0.2), 2)
colnames(X) <- paste0("g", 1:30)

fit <- function(rows) {
  model <- lsfit(W[rows, ], X[rows, ], intercept = FALSE)
  list(h = pmax(model$coefficients, 0), se = ls.diag(model)$std.err, n = sum(rows))
}
control <- fit(!case)
treated <- fit(case)
se <- sqrt((control$n * control$se^2 + treated$n * treated$se^2) / n)
statistic <- (treated$h - control$h) / (se + apply(se, 1, median))
statistic <- statistic - apply(statistic, 1, median)

write.csv(data.frame(case, W, X), "cssam_input.csv", row.names = FALSE, quote = FALSE)
long <- lapply(list(mean_control = control$h, mean_case = treated$h, se = se, statistic = statistic), function(m) signif(c(t(m)), 10))
write.csv(data.frame(long), "cssam_output.csv", row.names = FALSE, quote = FALSE)
