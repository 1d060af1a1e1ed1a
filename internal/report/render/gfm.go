package render

import (
	"regexp"
	"strings"

	"cordon/internal/plain"
)

// Escaping does not keep text inert on a forge, which looks for mentions, references,
// emoji and math after it has parsed the Markdown. It leaves only code alone.

const (
	mdMostRunes = 600
	// mdMostTicks keeps delimiters short: GitHub's parser ignores a very long one.
	mdMostTicks = 8
)

var (
	mdTicks = regexp.MustCompile("`+")
	// mdWord matches what means nothing to any forge: a word, a small number or a time.
	mdWord = regexp.MustCompile(`^\(?(?:[A-Za-z]+(?:'[a-z]+)?|\d{1,6}(?:\.\ds)?)\)?[,.;:]?$`)
	// mdNumbered matches what would start a list.
	mdNumbered = regexp.MustCompile(`^\d+[.)][,.;:]?`)
	// mdLinked matches the words that may still be taken for a commit or an address.
	mdLinked = regexp.MustCompile(`(?i)[a-f]{7}|www`)
)

// mdDelimiter returns backticks that text cannot close, and the text to put between them.
func mdDelimiter(text string, least int) (ticks, inner string) {
	long := strings.Repeat("`", mdMostTicks)
	inner = strings.ReplaceAll(text, long, long+" ")
	for _, run := range mdTicks.FindAllString(inner, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least), inner
}

// mdCode sets text as code, on one line.
func mdCode(text string) string {
	ticks, inner := mdDelimiter(plain.Line(text, mdMostRunes), 1)
	switch {
	case inner == "":
		return ""
	case len(ticks) > 1:
		inner = " " + inner + " "
	}
	return ticks + inner + ticks
}

// mdProse keeps ordinary words as they are, and sets the others as code. It must
// not start a line, where "1." would start a list.
func mdProse(text string) string {
	var out, odd []string
	flush := func() {
		if len(odd) > 0 {
			all := strings.Join(odd, " ")
			if code := strings.TrimRight(all, ",.;"); code != "" {
				out = append(out, mdCode(code)+all[len(code):])
			} else {
				out = append(out, mdCode(all))
			}
			odd = nil
		}
	}
	for word := range strings.FieldsSeq(plain.Line(text, mdMostRunes)) {
		if mdWord.MatchString(word) && !mdLinked.MatchString(word) {
			flush()
			out = append(out, word)
		} else {
			odd = append(odd, word)
			if strings.HasSuffix(word, ",") {
				flush()
			}
		}
	}
	flush()
	return strings.Join(out, " ")
}

// mdFence sets the last lines of some output as a block of code.
func mdFence(text string) string {
	const most = 4000
	lines := strings.Split(strings.TrimSpace(plain.Text(text)), "\n")
	runes := []rune(strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
	if len(runes) == 0 {
		return ""
	}
	text = string(runes[max(0, len(runes)-most):])
	if len(runes) > most || len(lines) > tailLines {
		text = "…" + text
	}
	ticks, inner := mdDelimiter(text, 3)
	return ticks + "text\n" + inner + "\n" + ticks + "\n\n"
}

// A bar ends a cell even within code. Parsers disagree on one that follows two backslashes.
var mdBars = strings.NewReplacer(`\|`, `\ \|`, `|`, `\|`)

// mdRow makes a table's row of cells that are already Markdown.
func mdRow(cells ...string) string {
	for i := range cells {
		cells[i] = mdBars.Replace(cells[i])
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func mdHeader(titles ...string) string {
	return mdRow(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

// mdSentence is mdProse for a finding's message, in which names stand in double quotes. It may start a list's item.
func mdSentence(text string) string {
	var out strings.Builder
	for i, part := range strings.Split(plain.Line(text, mdMostRunes), `"`) {
		// With a space on either side, two spans of code cannot run into one.
		if i%2 == 1 {
			part = " " + mdCode(part)
		} else if mark := strings.TrimLeft(part, ",.;:"); i > 0 && len(part)-len(mark) == 1 {
			part = part[:1] + " " + mdProse(mark)
		} else {
			part = " " + mdProse(part)
		}
		out.WriteString(strings.TrimRight(part, " "))
	}
	sentence := strings.TrimSpace(out.String())
	return mdNumbered.ReplaceAllString(sentence, "`$0`")
}
