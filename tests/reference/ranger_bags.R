# Writes ranger_bags.csv. Run it from this folder: Rscript ranger_bags.R
library(ranger)

mixed <- read.csv("mixed.csv", stringsAsFactors = TRUE)
features <- mixed[, -(1:4)]
runs <- 100
cases <- read.csv(text = "target,importance,weighted,fraction,replace
y_number,impurity,FALSE,0.4,TRUE
y_number,impurity,FALSE,1,FALSE
y_number,permutation,FALSE,0.8,FALSE
y_two,impurity,TRUE,0.6,FALSE
y_three,impurity_corrected,FALSE,0.7,FALSE
y_number,held_out,FALSE,0.4,TRUE
y_number,held_out,FALSE,0.8,FALSE")

importances <- function(case, seed) {
  weights <- if (case$weighted) mixed$weight
  is_held_out <- case$importance == "held_out"
  # In holdout mode, rows of weight 0 are the test rows, and the fraction is of the others.
  if (is_held_out) weights <- rep(1:0, c(80, 40))
  # Seeds are far apart, since ranger seeds tree i with i * seed.
  ranger(
    x = features, y = mixed[[case$target]], num.trees = 200, mtry = 2, min.node.size = 6,
    importance = if (is_held_out) "permutation" else case$importance, holdout = is_held_out,
    case.weights = weights, sample.fraction = case$fraction, replace = case$replace,
    seed = 1000003 + 1009 * seed, num.threads = 1
  )$variable.importance
}

results <- lapply(split(cases, seq_len(nrow(cases))), function(case) {
  values <- sapply(seq_len(runs), function(seed) importances(case, seed))
  data.frame(
    case, feature = rownames(values), mean = signif(rowMeans(values), 5),
    sd = signif(apply(values, 1, sd), 4), runs = runs, row.names = NULL
  )
})
write.csv(do.call(rbind, results), "ranger_bags.csv", row.names = FALSE, quote = FALSE)
