package note

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const maxNote = 800

// pattern is compiled when first used, since most runs have no model.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	typography = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "‑", "-", "–", ", ", "—", ", ")
	markup     = pattern("[<>\\[\\]{}`*#@|\\\\~%]|[^ -~]|&\\w+;|(?:^| )_|^[-+] |://|\\w\\.[a-z]{2,}|\\d\\.\\d")
	clauseEnd  = pattern(`[.,;:!?()] |[.()]$| (?:and|but|so|while|though|although|because) `)
	negation   = pattern(`\b(?:no|not|never|none|nor|cannot|without|nothing|free|0)\b|n't`)
	numerals   = strings.Fields("zero one two three four five six seven eight nine ten eleven twelve")
	figure     = pattern(`\b(?:[a-z]+-)?\d[\w-]*|\bghsa-[\w-]+|\b(?:\w+teen|dozen|twenty|\w+[rftxnh]ty|hundred|thousand)\b`)
	ofTheTests = pattern(`\btests?\b`)
)

// topics are what a note must not be wrong about. The first two stand for the verdict unless they come with a count.
var topics = []func() *regexp.Regexp{
	pattern(`\b(?:pass|succe|green)`), pattern(`\b(?:fail|broke|unsuccess)`), pattern(`inconclusive`), pattern(`\bskip`), pattern(`\b(?:removed|deleted)`),
	pattern(`advisor|vulnerab`), pattern(`malware|malicious`), pattern(`\b(?:audit|looked up)`), pattern(`\b(?:isolat|prove|proof|verified)`),
	pattern(`canar`), pattern(`decoy`), pattern(`refused|blocked|denied`), pattern(`\b(?:clean|safe|secure|merge|lgtm|good|fine|suspicious|problem|issue|found nothing)`),
}

// A statement is what one clause says of one topic.
type statement struct {
	topic   int
	denied  bool
	figures []string
}

const anyTopic = -1

func statements(text string) (all []statement) {
	text = strings.ReplaceAll(text, "test command succeeded", "test command ran") // That is no verdict.
	for i, word := range numerals {
		text = pattern(`\b`+word+`\b`)().ReplaceAllString(text, strconv.Itoa(i))
	}
	for _, clause := range clauseEnd().Split(pattern(`(\d),(\d{3})`)().ReplaceAllString(text, "$1$2"), -1) {
		s := statement{anyTopic, negation().MatchString(clause), figure().FindAllString(clause, -1)}
		all = append(all, s)
		for topic, words := range topics {
			s.topic = topic
			if topic < 2 && (len(s.figures) > 0 || s.denied && ofTheTests().MatchString(clause)) {
				s.topic += len(topics)
				if words().MatchString(clause) && strings.HasPrefix(clause, "all ") {
					all = append(all, statement{topic: topic})
				}
			}
			if words().MatchString(clause) {
				all = append(all, s)
			}
		}
	}
	return all
}

// vet lets a model's note say of each topic only what the template's says. Its errors do not quote the note.
func vet(note, template string) error {
	text := typography.Replace(strings.ToLower(note))
	switch {
	case !strings.ContainsAny(text, "aeiou"):
		return errors.New("it is empty")
	case utf8.RuneCountInString(note) > maxNote:
		return fmt.Errorf("it is over %d characters long", maxNote)
	case markup().MatchString(text):
		return errors.New("it has a link, an address or markup, or is not plain English")
	}
	known := statements(strings.ToLower(template))
	for _, said := range statements(text) {
		bearsOut := func(k statement) bool {
			return k.topic == said.topic && (k.denied == said.denied || k.topic == anyTopic) &&
				!slices.ContainsFunc(said.figures, func(n string) bool { return !slices.Contains(k.figures, n) })
		}
		if !slices.ContainsFunc(known, bearsOut) {
			return errors.New("it disagrees with the report, or says more")
		}
	}
	return nil
}
