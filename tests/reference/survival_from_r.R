# Makes survival_from_r.json: a small cohort with ties, and what R computes from it. Run it from the project's root.
library(prodlim)
library(survival)
set.seed(1)
cohort <- data.frame(a = rep(0:1, 30), x = round(rnorm(60), 2), w = round(runif(60, 0.5, 2), 2))
cohort$time <- ceiling(2 * rexp(60, 0.3 * exp(0.5 * cohort$x - 0.3 * cohort$a))) / 2
cohort$status <- sample(0:2, 60, replace = TRUE, prob = c(0.3, 0.5, 0.2))

g_formula <- function(weight) {
  fit <- coxph(Surv(time, status > 0) ~ a + x, cohort, weights = weight, robust = TRUE, control = coxph.control(eps = 1e-11))
  curves <- summary(survfit(fit, transform(cohort, a = 1)), times = seq(0, 3, 0.5))$surv
  survival <- drop(curves %*% weight) / sum(weight)
  list(risk = 1 - survival[7], rmst = sum(survival[1:6]) / 2, hazard_ratio = exp(coef(fit)[["a"]]), se = sqrt(vcov(fit)[1, 1]))
}

values <- list(
  versions = sapply(c("prodlim", "survival"), function(name) as.character(packageVersion(name)), simplify = FALSE),
  follow_up = as.list(cohort),
  prodlim = list(
    risk = 1 - as.vector(jackknife(prodlim(Hist(time, status > 0) ~ 1, cohort), times = 3)),
    incidence = as.vector(jackknife(prodlim(Hist(time, status) ~ 1, cohort), times = 3, cause = 1))
  ),
  coxph = list(plain = g_formula(rep(1, 60)), weighted = g_formula(cohort$w))
)
jsonlite::write_json(values, "tests/reference/survival_from_r.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
