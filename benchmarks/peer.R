# Runs one function of a script on a cohort. Usage: Rscript peer.R SCRIPT JOB.json ANSWER.json
paths <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(paths[2])
cohort <- read.csv(job$data)
source(paths[1])
work <- match.fun(job$work)

timed <- function(seed) {
  set.seed(seed)
  used <- system.time(answer <- work())
  c(seconds = used[["user.self"]] + used[["sys.self"]], answer)
}

answer <- if (is.null(job$runs)) work() else lapply(seq_len(job$runs), timed)
jsonlite::write_json(answer, paths[3], auto_unbox = TRUE, digits = NA, dataframe = "columns")
