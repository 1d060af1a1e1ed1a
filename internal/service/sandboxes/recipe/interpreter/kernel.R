# A context for R. bridge.py describes what it reads and writes.
local({
  pipes <- commandArgs(trailingOnly = TRUE)
  requests <- file(pipes[1], "r", raw = TRUE)
  replies <- file(pipes[2], "w", raw = TRUE)
  decode <- function(word) rawToChar(as.raw(strtoi(regmatches(word, gregexpr("[0-9a-f]{2}", word))[[1]], 16L)))
  encode <- function(text) paste(charToRaw(paste(text, collapse = "\n")), collapse = "")
  fail <- function(condition) cat("error ", encode(class(condition)[1]), " ", encode(condition$message), "\n", sep = "", file = replies)

  while (length(line <- readLines(requests, 1))) {
    texts <- unname(vapply(strsplit(line, " ")[[1]], decode, ""))
    pairs <- matrix(texts[-1], nrow = 2)
    before <- Sys.getenv()
    if (ncol(pairs)) do.call(Sys.setenv, as.list(setNames(pairs[2, ], pairs[1, ])))
    tryCatch(error = fail, interrupt = fail, {
      last <- withVisible(eval(parse(text = texts[1]), globalenv()))
      if (last$visible && !is.null(last$value)) cat("result ", encode(capture.output(print(last$value))), "\n", sep = "", file = replies)
    })
    Sys.unsetenv(pairs[1, ])
    if (length(kept <- intersect(pairs[1, ], names(before)))) do.call(Sys.setenv, as.list(before)[kept])
    flush(stdout())
    cat("end\n", file = replies)
    flush(replies)
  }
})
