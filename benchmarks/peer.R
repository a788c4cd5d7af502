# Runs one function of a script on a cohort. Usage: Rscript peer.R SCRIPT JOB.json ANSWER.json
paths <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(paths[2])
cohort <- data.table::fread(job$data, data.table = FALSE, stringsAsFactors = TRUE, tz = "", nThread = 1)
source(paths[1])
work <- match.fun(job$work)

peak_megabytes <- function() {
  as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) * 1024 / 1e6
}

# R's clock counts whole milliseconds, so a run repeats quick work.
timed_runs <- function() {
  runs <- list()
  used <- function(since) sum((proc.time() - since)[c("user.self", "sys.self")])
  begun <- proc.time()
  while (!length(runs) || used(begun) < job$seconds) {
    set.seed(length(runs) + 1)
    started <- proc.time()
    for (times in seq_len(1e6)) {
      answer <- work()
      if (used(started) > 0.05) break
    }
    runs[[length(runs) + 1]] <- c(seconds = used(started) / times, memory = peak_megabytes(), answer)
  }
  runs
}

answer <- if (is.null(job$seconds)) work() else timed_runs()
jsonlite::write_json(answer, paths[3], auto_unbox = TRUE, digits = NA, dataframe = "columns")
