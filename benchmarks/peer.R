# The R side of against_r.py. Usage: Rscript peer.R JOB.json ANSWER.json
suppressMessages({
  library(tmle)
  library(SuperLearner)
})
paths <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(paths[1])
cohort <- read.csv(job$data)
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

time_tmle <- function(seed) {
  set.seed(seed)
  started <- proc.time()
  fit <- suppressWarnings(tmle(
    cohort$y, cohort$a, confounders, Q.SL.library = unname(learners), g.SL.library = unname(learners),
    V.Q = 10, V.g = 10, cvQinit = FALSE, evalATT = FALSE, prescreenW.g = FALSE, target.gwt = TRUE
  ))
  used <- proc.time() - started
  list(seconds = used[["user.self"]] + used[["sys.self"]], estimate = fit$estimates$ATE$psi,
       se = sqrt(fit$estimates$ATE$var.psi))
}

held_out_predictions <- function() {
  set.seed(1)
  fit <- suppressWarnings(SuperLearner(
    cohort$y, confounders, family = if (job$binary) binomial() else gaussian(), SL.library = unname(learners),
    cvControl = list(V = 10, validRows = unname(split(seq_len(nrow(cohort)), cohort$fold)))
  ))
  setNames(as.data.frame(fit$Z), names(learners))
}

answer <- if (job$work == "tmle") lapply(seq_len(job$runs), time_tmle) else held_out_predictions()
jsonlite::write_json(answer, paths[2], auto_unbox = TRUE, digits = NA, dataframe = "columns")
