# TMLE and its learners, for learning.py.
suppressMessages({
  library(tmle)
  library(SuperLearner)
})
confounders <- cohort[job$confounders]

# ranger's own node size for probabilities, which paribus uses too. SuperLearner's default of 1 grows deeper trees.
SL.forest <- function(..., family) {
  SL.ranger(..., family = family, min.node.size = if (family$family == "binomial") 10 else 5, verbose = FALSE)
}
learners <- c(
  mean = "SL.mean", glm = "SL.glm", glm_interaction = "SL.glm.interaction", bayes_glm = "SL.bayesglm",
  gam = "SL.gam", lasso = "SL.glmnet", mars = "SL.earth", tree = "SL.rpart", pruned_tree = "SL.rpartPrune",
  forest = "SL.forest"
)
for (package in c("arm", "gam", "glmnet", "earth", "rpart", "ranger")) {
  suppressMessages(library(package, character.only = TRUE))
}

targeted <- function() {
  fit <- suppressWarnings(tmle(
    cohort$y, cohort$a, confounders, Q.SL.library = unname(learners), g.SL.library = unname(learners),
    V.Q = 10, V.g = 10, cvQinit = FALSE, evalATT = FALSE, prescreenW.g = FALSE, target.gwt = TRUE
  ))
  list(estimate = fit$estimates$ATE$psi, se = sqrt(fit$estimates$ATE$var.psi))
}

held_out_predictions <- function() {
  set.seed(1)
  fit <- suppressWarnings(SuperLearner(
    cohort$y, confounders, family = if (job$binary) binomial() else gaussian(), SL.library = unname(learners),
    cvControl = list(V = 10, validRows = unname(split(seq_len(nrow(cohort)), cohort$fold)))
  ))
  setNames(as.data.frame(fit$Z), names(learners))
}
