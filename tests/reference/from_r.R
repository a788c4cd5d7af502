# Makes from_r.json, the values from R that the tests compare with. Run it from the project's root.
suppressMessages(for (package in c("arm", "earth", "glmnet", "mgcv", "ranger", "rpart", "tmle")) library(package, character.only = TRUE))
s <- mgcv::s  # tmle attaches another package that has this name.
cohort <- read.csv("src/paribus/datasets/nhefs.csv")
features <- c("sex", "race", "age", "smokeintensity", "smokeyrs", "wt71")
complete <- cohort[!is.na(cohort$wt82_71), ]
shown <- 1:40

learners <- function(rows, outcome, family) {
  data <- cbind(y = rows[[outcome]], rows[features])
  small <- data[1:60, ]  # Few enough rows for the prior to matter.
  small$y <- if (family$family == "gaussian") small$y - mean(small$y) else small$y
  # For a continuous outcome arm leaves the scaling of the inputs to the user.
  small[features] <- lapply(small[features], function(x) if (length(unique(x)) == 2) x else x / 2 / sd(x))
  smooth <- y ~ sex + race + s(age, bs = "cr") + s(smokeintensity, bs = "cr") + s(smokeyrs, bs = "cr") + s(wt71, bs = "cr")
  penalties <- sqrt(mean((data$y - mean(data$y))^2)) * 10^(-4 * c(30, 45) / 99)
  path <- glmnet(as.matrix(data[-1]), data$y, family = family$family, lambda = penalties, control = list(thresh = 1e-14))
  held_out <- seq_len(nrow(data)) %% 5 == 0
  forest <- ranger(y ~ ., data[!held_out, ], min.node.size = if (family$family == "gaussian") 5 else 10, num.trees = 5000, seed = 1)
  list(
    bayes_glm = unname(fitted(bayesglm(y ~ ., family, small)))[shown],
    gam = as.vector(fitted(mgcv::gam(smooth, family, data, method = "REML")))[shown],
    lasso = unname(t(predict(path, as.matrix(data[shown, -1]), type = "response"))),
    tree = unname(predict(rpart(y ~ ., data, method = "anova", xval = 0)))[shown],
    mars_squared_error = earth(y ~ ., data, degree = 2)$rss / nrow(data),
    forest = predict(forest, data[held_out, ])$predictions[shown]
  )
}

main <- paste(features, collapse = " + ")
extended_tmle <- function(...) {
  fit <- tmle(
    cohort$wt82_71, cohort$qsmk, cohort[features], Delta = as.numeric(!is.na(cohort$wt82_71)),
    Qform = paste("Y ~ A +", main), gform = paste("A ~", main), g.Deltaform = paste("Delta ~ A +", main),
    cvQinit = FALSE, prescreenW.g = FALSE, evalATT = FALSE, ...
  )$estimates$ATE
  list(estimate = fit$psi, se = sqrt(fit$var.psi))
}

values <- list(
  versions = sapply(c("arm", "earth", "glmnet", "mgcv", "ranger", "rpart", "tmle"), function(name) as.character(packageVersion(name)), simplify = FALSE),
  wt82_71 = learners(complete, "wt82_71", gaussian()),
  death = learners(complete, "death", binomial()),
  extended_tmle = list(
    weights = extended_tmle(target.gwt = TRUE),
    covariate = extended_tmle(target.gwt = FALSE),
    bounded = extended_tmle(target.gwt = TRUE, gbound = 0.2),
    sampling_weights = suppressWarnings(extended_tmle(target.gwt = TRUE, obsWeights = cohort$education / mean(cohort$education)))
  )
)
jsonlite::write_json(values, "tests/reference/from_r.json", auto_unbox = TRUE, digits = 7, pretty = TRUE)
