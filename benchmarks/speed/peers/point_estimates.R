# R's mirt and TAM, with their default grids and tolerances and no standard errors for the groups.
#   Rscript point_estimates.R PACKAGE groups OUT PISA.csv.xz
#   Rscript point_estimates.R PACKAGE scores OUT ANSWERS.bin ITEMS.csv
# OUT.began appears when the clock starts, so that a time limit leaves the imports out.
arguments <- commandArgs(trailingOnly = TRUE)
package <- arguments[1]
out <- arguments[3]
suppressMessages(library(package, character.only = TRUE))

timed <- function(work) {
  writeLines(as.character(packageVersion(package)), paste0(out, ".began"))
  seconds <- system.time(values <- work)[["elapsed"]]
  file.create(paste0(out, ".ended"))
  jsonlite::write_json(list(seconds = seconds, values = values), out, auto_unbox = TRUE, digits = 8)
}

groups <- function(file) {
  frame <- read.csv(file)
  answers <- frame[startsWith(names(frame), "R")]
  country <- factor(frame$country)
  if (package == "TAM") {
    fit <- tam.mml.2pl(answers, group = as.integer(country), verbose = FALSE)
    variance <- tapply(c(fit$variance), country, mean)
    return(list(mean = c(fit$beta), sd = sqrt(as.vector(variance))))
  }
  shared <- c("slopes", "intercepts", "free_means", "free_var")
  fit <- multipleGroup(answers, 1, country, invariance = shared, verbose = FALSE)
  each <- unname(coef(fit, simplify = TRUE))
  list(mean = sapply(each, \(g) c(g$means)), sd = sapply(each, \(g) sqrt(c(g$cov))))
}

scorer <- function(file, items) {
  answers <- matrix(readBin(file, "integer", file.size(file), size = 1), ncol = nrow(items))
  colnames(answers) <- paste0("i", seq_len(nrow(items)))
  d <- items$a * items$b
  if (package == "TAM") {
    slopes <- array(c(0 * d, items$a), c(nrow(items), 2, 1))
    nodes <- seq(-6, 6, length.out = 31)  # Its default of 21 misses the scores by 0.05.
    return(function() {
      fit <- tam.mml(answers, xsi.fixed = cbind(seq_along(d), d), B = slopes, verbose = FALSE,
                     beta.fixed = cbind(1, 1, 0), variance.fixed = cbind(1, 1, 1),
                     item.elim = FALSE, control = list(maxiter = 1, nodes = nodes))
      list(score = fit$person$EAP, score_se = fit$person$SD.EAP)
    })
  }
  table <- data.frame(a1 = items$a, d = -d, row.names = colnames(answers))
  model <- fixed_model(table, itemtype = "2PL")
  function() {
    scores <- fscores(model, response.pattern = answers)
    list(score = scores[, "F1"], score_se = scores[, "SE_F1"])
  }
}

fixed_model <- function(table, itemtype) {
  few <- matrix(rep(0:1, nrow(table)), 2, dimnames = list(NULL, rownames(table)))
  values <- mirt(few, 1, itemtype, pars = "values")
  values$value[values$name == "a1"] <- table$a1
  values$value[values$name == "d"] <- table$d
  values$est <- FALSE
  mirt(few, 1, itemtype, pars = values, verbose = FALSE)
}

if (arguments[2] == "groups") {
  timed(groups(arguments[4]))
} else {
  score <- scorer(arguments[4], read.csv(arguments[5]))
  timed(score())
}
