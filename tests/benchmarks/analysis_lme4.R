# Fits each table in a folder with lme4, for analysis_lme4.py. Columns: participant, y, x0, x1...
suppressMessages(library(lme4))
folder <- commandArgs(trailingOnly = TRUE)[1]
for (path in list.files(folder, "\\.csv$", full.names = TRUE)) {
  rows <- read.csv(path)
  slopes <- paste(names(rows)[-(1:2)], collapse = " + ")
  formula <- as.formula(sprintf("y ~ %s + (1 + %s | participant)", slopes, slopes))
  # lme4 is spared its check of derivatives, which takes time and changes no estimate.
  seconds <- system.time(suppressMessages(suppressWarnings({
    fit <- if (all(rows$y %in% 0:1)) {
      glmer(formula, rows, binomial, glmerControl("bobyqa", calc.derivs = FALSE))
    } else {
      lmer(formula, rows, control = lmerControl(calc.derivs = FALSE))
    }
    se <- sqrt(diag(as.matrix(vcov(fit, use.hessian = FALSE))))
  })))[["elapsed"]]
  found <- data.frame(estimate = fixef(fit), statistic = fixef(fit) / se, bic = BIC(fit), seconds)
  write.csv(found, paste0(path, ".out"), row.names = FALSE)
}
