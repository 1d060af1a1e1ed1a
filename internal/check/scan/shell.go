package scan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	shells       = "sh bash zsh dash ksh fish pwsh powershell cmd"
	interpreters = shells + " node nodejs bun deno tsx ts-node python python2 python3 perl ruby php osascript iex invoke-expression eval source ."
	downloaders  = "curl wget fetch iwr irm invoke-webrequest invoke-restmethod"
	// wrappers run the rest of their line.
	wrappers = "sudo env exec nohup command time nice setsid timeout xargs start npx cross-env busybox"
	// maxNesting bounds commands that are given to a shell within a command.
	maxNesting = 4
	// maxScript bounds what the parser gets, since it recurses.
	maxScript = 128 << 10
)

// commands is what a shell script does, as far as its text shows.
type commands struct {
	// calls has the words of each simple command, with no quotes and no wrappers.
	calls [][]string
	// runsDownload, runsDecoded and runsMedia are the first lines that do so, or 0.
	runsDownload, runsDecoded, runsMedia int
	// scripts are the files that it runs.
	scripts []string
}

// harm says what a script does that honest ones hardly do, and where. It is empty if there is nothing.
func (c commands) harm() (string, int) {
	switch {
	case c.runsDecoded > 0:
		return "decodes a program and runs it", c.runsDecoded
	case c.runsMedia > 0:
		return "runs a file that is named like a font or a picture", c.runsMedia
	case c.runsDownload > 0:
		return "downloads a program and runs it", c.runsDownload
	}
	return "", 0
}

func readShell(script string) (c commands) {
	c.read(script, 0, 0)
	return c
}

// read adds a script. line, if not 0, is where it stands in the outermost one.
func (c *commands) read(script string, line, depth int) {
	if depth > maxNesting {
		return
	}
	var fetched, decoded []string
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script[:min(len(script), maxScript)])) {
		if err != nil {
			return // A shell too runs what comes before a mistake.
		}
		// flows has what each node that is being walked has in it so far.
		type flow struct {
			node                        syntax.Node
			download, decode, interpret bool
		}
		flows := []flow{{}}
		syntax.Walk(statement, func(node syntax.Node) bool {
			if node != nil {
				flows = append(flows, flow{node: node})
				return true
			}
			f := flows[len(flows)-1]
			flows = flows[:len(flows)-1]
			at := cmp.Or(line, int(f.node.Pos().Line()))
			runs := func(download, decode bool) {
				if download {
					c.runsDownload = cmp.Or(c.runsDownload, at)
				}
				if decode {
					c.runsDecoded = cmp.Or(c.runsDecoded, at)
				}
			}
			switch n := f.node.(type) {
			case *syntax.CallExpr:
				words := wordsOf(n)
				name, file := c.call(words, at, depth)
				if interprets := among(name, interpreters); interprets && file == "" || len(words) > 0 && words[0] == "" {
					runs(f.download, f.decode) // As in sh -c "$(…)".
					f.interpret = interprets && !slices.ContainsFunc(words, isInline)
				}
				runs(slices.Contains(fetched, file), slices.Contains(decoded, file))
				f.download, f.decode = f.download || among(name, downloaders), f.decode || decodes(name, words)
				if among(name, downloaders) {
					fetched = append(fetched[max(0, len(fetched)-100):], outputs(words)...)
				}
			case *syntax.Stmt:
				for _, r := range n.Redirs {
					if target := path.Clean(literal(r.Word)); r.Op == syntax.RdrOut && f.decode {
						decoded = append(decoded[max(0, len(decoded)-100):], target)
					} else if r.Op == syntax.RdrOut && f.download {
						fetched = append(fetched[max(0, len(fetched)-100):], target)
					}
				}
			case *syntax.BinaryCmd:
				if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
					runs(f.download && f.interpret, f.decode && f.interpret)
				} else {
					f.interpret = false
				}
			}
			parent := &flows[len(flows)-1]
			parent.download, parent.decode, parent.interpret = parent.download || f.download, parent.decode || f.decode, f.interpret
			return true
		})
	}
}

// call notes a simple command, and returns its program and the file that it runs, if any.
func (c *commands) call(words []string, line, depth int) (name, file string) {
	if len(words) == 0 {
		return "", ""
	}
	c.calls, name, file = append(c.calls, words), program(words[0]), words[0]
	if among(name, interpreters) {
		file = ""
		operand := slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") && word != "run" && word != "/c" }) + 1
		switch inline := strings.Join(words[operand:], " "); {
		case strings.HasPrefix(name, "p") && among(name, shells) && slices.ContainsFunc(words, encodedFlag().MatchString):
			c.runsDecoded = cmp.Or(c.runsDecoded, line)
		case operand == 0 || among(name, shells) && slices.Contains(words[:operand], "-s"):
		case name == "eval" || among(name, shells) && isInline(words[operand-1]):
			c.read(inline, line, depth+1)
		case !isInline(words[operand-1]):
			file = words[operand]
		case len(decodedRuns(inline)) > 0:
			c.runsDecoded = cmp.Or(c.runsDecoded, line)
		case fetchCall().MatchString(inline) && runCall().MatchString(inline):
			c.runsDownload = cmp.Or(c.runsDownload, line)
		}
	}
	if file == "" {
		return name, ""
	} else if among(extension(file), media) {
		c.runsMedia = cmp.Or(c.runsMedia, line)
	}
	c.scripts = append(c.scripts, path.Clean(file))
	return name, path.Clean(file)
}

var (
	encodedFlag = pattern(`(?i)^-e(?:c|n\w*)?$`)
	inlineFlag  = pattern(`(?i)^(?:-[a-z]?[cepm]|--eval|--print|-command|/c)$`)
	fetchCall   = pattern(`\b(?:fetch|urlopen|https?['"]\)\.get|https?\.get|requests\.get)\s*\(`)
)

func isInline(word string) bool { return inlineFlag().MatchString(word) }

func program(word string) string { return strings.TrimSuffix(strings.ToLower(path.Base(word)), ".exe") }

func decodes(name string, words []string) bool {
	return among(name, "base64 base32 openssl xxd certutil") && slices.ContainsFunc(words, func(word string) bool {
		return among(strings.ToLower(word), "-d -di --decode -decode -r -rp")
	})
}

// outputs lists the files that a download may be saved as.
func outputs(words []string) (files []string) {
	for i, word := range words[1:] {
		if flag := strings.ToLower(words[i]); strings.Contains(word, "://") {
			files = append(files, path.Base(word))
		} else if strings.HasPrefix(flag, "-") && strings.HasSuffix(flag, "o") || flag == "--output" {
			files = append(files, path.Clean(word))
		}
	}
	return files
}

func wordsOf(call *syntax.CallExpr) (words []string) {
	for _, word := range call.Args {
		words = append(words, literal(word))
	}
	for wrapped := false; len(words) > 0; words = words[1:] {
		if first := words[0]; among(program(first), wrappers) {
			wrapped = true
		} else if !wrapped || !strings.Contains(first, "=") && strings.IndexAny(first, "-0123456789") != 0 {
			break
		}
	}
	return words
}

// literal is a word without its quotes and escapes, and without the parts that only a shell could fill in.
func literal(word *syntax.Word) string {
	var out strings.Builder
	var write func(parts []syntax.WordPart)
	write = func(parts []syntax.WordPart) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				out.WriteString(strings.ReplaceAll(p.Value, `\`, ""))
			case *syntax.SglQuoted:
				out.WriteString(p.Value)
			case *syntax.DblQuoted:
				write(p.Parts)
			}
		}
	}
	if word != nil {
		write(word.Parts)
	}
	return out.String()
}
