# Times ranger on the data in a folder: reads numbers of trees, and answers with seconds.
# peers.py writes the folder and drives this script.
suppressMessages(library(ranger))
folder <- commandArgs(trailingOnly = TRUE)[1]
job <- dget(file.path(folder, "job.R"))
read_doubles <- function(name, count) readBin(file.path(folder, name), "double", count)

x <- matrix(read_doubles("X", job$rows * job$features), job$rows)
x[is.nan(x)] <- NA
colnames(x) <- paste0("x", seq_len(job$features))
if (length(job$categories)) {
  x <- as.data.frame(x)
  x[job$categories] <- lapply(x[job$categories], function(column) addNA(factor(column), TRUE))
}
y <- read_doubles("y", job$rows)
if (job$classes) y <- factor(y)
settings <- list(
  mtry = job$mtry, min.node.size = job$min_node_size, num.threads = job$threads, verbose = FALSE,
  respect.unordered.factors = if (length(job$categories)) "order" else "ignore"
)
if (job$weighted) settings$case.weights <- read_doubles("weights", job$rows)
if (job$survival) {
  settings$splitrule <- "maxstat" # Its default, logrank, is far slower.
  y <- survival::Surv(y, read_doubles("events", job$rows))
}

if (job$holdout) table <- data.frame(y = y, x)

grow <- function(n_trees) {
  settings$num.trees <- n_trees
  if (job$holdout) {
    do.call(holdoutRF, c(settings, list(data = quote(table), dependent.variable.name = "y")))
  } else {
    do.call(ranger, c(settings, list(x = quote(x), y = y[sample(job$rows)], importance = job$importance)))
  }
}

requests <- file("stdin", open = "r")
while (length(line <- readLines(requests, 1))) {
  start <- Sys.time()
  invisible(suppressWarnings(grow(as.integer(line))))
  cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
  flush(stdout())
}
