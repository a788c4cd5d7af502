# Imputing with mice and pooling a linear model, for imputing.py and imputation_bias.py.
suppressMessages(library(mice))

impute_and_pool <- function(data = cohort) {
  categories <- names(data) %in% job$categorical
  data[categories] <- lapply(data[categories], factor)
  for_levels <- if (job$method %in% c("cart", "rf")) rep(job$method, 3) else c("logreg", "polyreg", "polr")
  imputed <- mice(data, m = job$datasets, maxit = job$iterations, defaultMethod = c(job$method, for_levels), printFlag = FALSE)
  pooled <- summary(pool(lapply(complete(imputed, "all"), function(one) lm(job$model, one))), conf.int = TRUE)[2, ]
  list(estimate = pooled$estimate, se = pooled$std.error, lower = pooled$`2.5 %`, upper = pooled$`97.5 %`)
}

each_replicate <- function() {
  set.seed(1)
  parts <- split(cohort[names(cohort) != "replicate"], cohort$replicate)
  do.call(rbind, unname(lapply(parts, function(part) as.data.frame(impute_and_pool(part)))))
}
