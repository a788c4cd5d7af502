# Runs one function of a script on a cohort. Usage: Rscript peer.R SCRIPT JOB.json ANSWER.json
paths <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(paths[2])
cohort <- read.csv(job$data)
source(paths[1])
work <- match.fun(job$work)

peak_megabytes <- function() {
  as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) * 1024 / 1e6
}

timed_runs <- function() {
  runs <- list()
  while (sum(vapply(runs, `[[`, 0, "seconds")) < job$seconds) {
    set.seed(length(runs) + 1)
    used <- system.time(answer <- work())
    runs[[length(runs) + 1]] <- c(seconds = used[["user.self"]] + used[["sys.self"]], memory = peak_megabytes(), answer)
  }
  runs
}

answer <- if (is.null(job$seconds)) work() else timed_runs()
jsonlite::write_json(answer, paths[3], auto_unbox = TRUE, digits = NA, dataframe = "columns")
