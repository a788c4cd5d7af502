# The peers of features.py. Each is named after the function that does its work, and gives an SE if that can.
question <- job$question
analysis <- job$analysis$primary
outcome <- if (is.list(question$outcome)) question$outcome else list()
treatment <- question$treatment
model <- function(left, right = c(treatment, question$confounders)) reformulate(right, left)
propensity <- model(treatment, question$confounders)
packages <- c(
  tmle = "tmle", logitATE = "mets", binregATE = "mets", sandwich = "sandwich", matchit = "MatchIt", ate = "riskRegression",
  survfit = "survival", svyglm = "survey", mice = "mice", boot = "boot"
)
for (package in c("survival", na.omit(packages[job$peer]))) {
  suppressMessages(library(package, character.only = TRUE))
}
with_factor <- function() replace(cohort, treatment, list(factor(cohort[[treatment]])))

standardised <- function(data, with_se) {
  fit <- glm(model(question$outcome), binomial, data)
  arms <- lapply(0:1, function(arm) replace(design <- model.matrix(fit), cbind(seq_len(nrow(design)), 2), arm))
  risks <- lapply(arms, function(design) plogis(drop(design %*% coef(fit))))
  if (!with_se) return(mean(risks[[2]] - risks[[1]]))
  gradient <- colMeans(arms[[2]] * risks[[2]] * (1 - risks[[2]]) - arms[[1]] * risks[[1]] * (1 - risks[[1]]))
  sqrt(gradient %*% sandwich(fit) %*% gradient)
}

peers <- list(
  glm = function() glm(model("a", question$confounders), binomial, cohort),
  sandwich = function() standardised(cohort, TRUE),
  boot = function() boot(cohort, function(data, rows) standardised(data[rows, ], FALSE), R = analysis$resamples),
  tmle = function() {
    features <- as.data.frame(model.matrix(propensity, cohort)[, -1])
    terms <- paste(names(features), collapse = " + ")
    tmle(
      cohort[[question$outcome]], cohort[[treatment]], features, family = "binomial", Qform = paste("Y ~ A +", terms),
      gform = paste("A ~", terms), evalATT = FALSE
    )
  },
  logitATE = function() logitATE(model(question$outcome), with_factor(), treat.model = propensity),
  binregATE = function() {
    left <- sprintf("Event(time, %s)", outcome$event)
    binregATE(model(left), with_factor(), cause = 1, time = outcome$horizon, treat.model = propensity)
  },
  matchit = function() {
    matched <- match.data(matchit(propensity, cohort, replace = TRUE), data = cohort)
    lm(model(question$outcome, treatment), matched, weights = weights)
  },
  ate = function() {
    data <- with_factor()
    left <- if (is.null(outcome$entry)) "Surv(time, event)" else "Surv(entered, time, event)"
    fit <- do.call(coxph, list(model(left), quote(data), x = TRUE, y = TRUE))
    ate(fit, cause = 1, treatment = treatment, data = data, times = outcome$horizon, se = TRUE, verbose = FALSE)
  },
  survfit = function() {
    stamps <- lapply(cohort[c("admitted", "left")], function(text) as.POSIXct(as.character(text), "UTC"))
    days <- as.numeric(difftime(stamps[[2]], stamps[[1]], units = "days"))
    summary(survfit(Surv(days, cohort$event) ~ cohort$a), times = outcome$horizon, rmean = outcome$horizon)
  },
  svyglm = function() svyglm(model(question$outcome), svydesign(~site, strata = ~stratum, weights = ~weight, data = cohort)),
  mice = function() {
    data <- transform(cohort[c(question$outcome, treatment, question$confounders)], habit = factor(habit))
    method <- c(linear = "norm", pmm = "pmm", cart = "cart", forest = "rf")[[analysis$imputation$method]]
    for_levels <- if (method %in% c("cart", "rf")) rep(method, 3) else c("logreg", "polyreg", "polr")
    imputed <- mice(
      data, m = analysis$imputation$datasets, maxit = analysis$imputation$iterations,
      defaultMethod = c(method, for_levels), printFlag = FALSE
    )
    pool(lapply(complete(imputed, "all"), function(one) lm(model(question$outcome), one)))
  },
  readRDS = function() readRDS(job$file),
  saveRDS = function() saveRDS(cohort, job$file)
)

feature <- function() {
  suppressWarnings(peers[[job$peer]]())
  list(done = 1)
}
