# Writes glmnet_<case>_{input,curve,coef}.csv with glmnet 4.1-6. Run in this folder.
library(glmnet)
set.seed(1)
case <- function(name, n, p, classes, signal, alpha, folds) {
  y <- sample(rep_len(c(1, 1:classes), n)) - 1
  shared <- rnorm(n)
  logs <- 6 + matrix(rnorm(n * p), n) + signal * matrix(rnorm(classes * p), classes)[y + 1, ] + shared / 2
  x <- round(2^logs)
  fold <- ave(y, y, FUN = seq_along) %% folds + 1
  fit <- cv.glmnet(log2(x + 1), factor(y), family = "multinomial", alpha = alpha, foldid = fold,
                   thresh = 1e-13, maxit = 1e8)
  save <- function(table, part) write.csv(table, sprintf("glmnet_%s_%s.csv", name, part), row.names = FALSE)
  save(data.frame(y, fold, x), "input")
  save(signif(data.frame(lambda = fit$lambda, deviance = fit$cvm, se = fit$cvsd,
                         chosen = as.numeric(fit$lambda == fit$lambda.1se)), 8), "curve")
  save(signif(sapply(coef(fit, s = "lambda.1se"), as.numeric), 6), "coef")  # the first row is the intercept
}
case("wide", 40, 60, 3, 0.7, 0.5, 5)
case("tall", 90, 12, 4, 1.3, 0.9, 6)  # its path ends early
case("ridge", 24, 30, 2, 0.6, 0, 9)   # folds of under three samples
