# Plasmode replicates with a binary outcome and five estimators with their standard errors, for plasmode.py.
suppressMessages(library(tmle))
library(sandwich)

source_score <- fitted(glm(a ~ w1 + w2 + w3, binomial, cohort))

covariance <- if (job$sandwich) function(fit) vcovHC(fit, "HC0") else vcov
compared <- function(fit) c(coef(fit)[["a"]], sqrt(covariance(fit)["a", "a"]))

standardised <- function(fit, data) {
  arms <- lapply(0:1, function(arm) model.matrix(formula(fit), transform(data, a = arm)))
  risks <- lapply(arms, function(design) plogis(drop(design %*% coef(fit))))
  gradient <- colMeans(arms[[2]] * risks[[2]] * (1 - risks[[2]]) - arms[[1]] * risks[[1]] * (1 - risks[[1]]))
  c(mean(risks[[2]] - risks[[1]]), sqrt(drop(gradient %*% covariance(fit) %*% gradient)))
}

one_replicate <- function() {
  n <- nrow(cohort)
  rows <- sample.int(n, replace = TRUE)
  data <- cohort[rows, ]
  data$a <- rbinom(n, 1, source_score[rows])
  data$y <- rbinom(n, 1, with(data, plogis(-1.8 + 1.1 * a + 0.24 * w1 + 0.08 * w2 + 0.8 * w3)))
  data$score <- fitted(glm(a ~ w1 + w2 + w3, binomial, data))
  weight <- with(data, ifelse(a == 1, mean(a) / score, (1 - mean(a)) / (1 - score)))
  targeted <- tmle(
    data$y, data$a, data[c("w1", "w2", "w3")], family = "binomial", Qform = "Y ~ A + w1 + w2 + w3",
    g1W = data$score, cvQinit = TRUE, V.Q = 10, evalATT = FALSE, target.gwt = TRUE
  )
  rbind(
    tmle = with(targeted$estimates$ATE, c(psi, sqrt(var.psi))),
    unadjusted = compared(lm(y ~ a, data)),
    iptw = compared(lm(y ~ a, data, weights = pmin(weight, sqrt(n) * log(n) / 5))),
    gformula = standardised(glm(y ~ a + w1 + w2 + w3, binomial, data), data),
    ps_regression = standardised(glm(y ~ a + score, binomial, data), data)
  )
}

replicates <- function() {
  estimates <- replicate(job$replicates, one_replicate())["tmle", 1, ]
  list(estimate = mean(estimates), se = sd(estimates))
}
