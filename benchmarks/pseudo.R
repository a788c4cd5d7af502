# The bootstrap of the g-formula on pseudo-observations, for pseudo.py.
library(boot)
library(prodlim)

risk_difference <- function(data, drawn) {
  rows <- data[drawn, ]
  rows$risk <- 1 - drop(jackknife(prodlim(Hist(time, status) ~ 1, data = rows), times = 1))
  model <- lm(risk ~ a + l1 + l2, data = rows)
  mean(predict(model, transform(rows, a = 1)) - predict(model, transform(rows, a = 0)))
}

bootstrap <- function() {
  resampled <- boot(cohort, risk_difference, R = 1000)
  list(estimate = resampled$t0, se = sd(resampled$t), lower = boot.ci(resampled, type = "perc")$percent[4])
}
