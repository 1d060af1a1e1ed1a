package scan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/plain"
)

// autoRun finds what a file newly has a tool run.
func autoRun(f File, before, after string) (facts []fact) {
	triggers := triggersOf(f.Path)
	if f.Link != "" && (holdsTriggers(f.Path) || slices.ContainsFunc(triggers, func(t trigger) bool { return t.Lines == "" || t.Added })) {
		return []fact{review("", 1, "settings that can run a program now come from a link to %s", quote(f.Link))}
	} else if f.Link != "" {
		return nil
	}
	for _, t := range triggers {
		switch {
		case t.Keys != "":
			found := since(t.facts(before), t.facts(after))
			if isBinary(f.After) {
				found = append(found, review("", 1, "this file of settings is not text, so cordon cannot tell what it runs"))
			}
			facts = append(facts, found...)
		case t.Lines != "" && (!t.Added || f.Before != nil):
			facts = append(facts, since(t.matches(before), t.matches(after))...)
		default:
			facts = append(facts, t.wholeFile(f, before, after)...)
		}
	}
	return slices.CompactFunc(facts, func(a, b fact) bool { return a.text == b.text })
}

func (t trigger) matches(text string) (facts []fact) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if !isComment(line) && t.lines().MatchString(line) {
			facts = append(facts, review(line, i+1, "the line %s runs %s", quote(line), t.When))
		}
	}
	return facts
}

func (t trigger) wholeFile(f File, before, after string) []fact {
	if t.Format == ecosystem.Shell {
		was, _ := readShell(before).harm()
		if harm, line := readShell(after).harm(); harm != was && harm != "" {
			return []fact{review("", line, "a script that runs %s %s", t.When, harm).dangerIf(!t.Usual)}
		}
	}
	if isBinary(f.After) {
		return []fact{review("", 0, "a new or changed program runs %s", t.When)}
	}
	had := map[string]bool{"": true}
	addLines(had, before)
	for i, line := range strings.Split(after, "\n") {
		if !had[line] && !isComment(line) && !among(extension(f.Path), "md gitignore") {
			return []fact{review("", i+1, "a new or changed file runs %s, starting with %s", t.When, quote(line))}
		}
	}
	return nil
}

// isComment is for files of any language, and so takes only what cannot go on as code in one of them.
func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line == "#" || strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "//") && !strings.ContainsAny(line, "\r\u2028\u2029")
}

// maxCommands bounds the settings of one file that a trigger matches.
const maxCommands = 5000

// A command is a setting that names a program.
type command struct {
	name, script string
	line         int
	// hidden says that the editor is told to show nothing of it.
	hidden bool
}

func (t trigger) facts(text string) (facts []fact) {
	commands, err := t.commands(text)
	if err != nil {
		// Some tools make the best of a file with mistakes in it.
		return []fact{review(text, 1, "cordon cannot tell what this file runs, because %v", err)}
	}
	for _, c := range commands {
		one := review(c.name+"="+c.script, c.line, "%s runs %s: %s", c.name, t.When, quote(c.script))
		if harm, _ := readShell(c.script).harm(); harm != "" {
			one.text = fmt.Sprintf("%s runs %s, and %s: %s", c.name, t.When, harm, quote(c.script))
			one = one.dangerIf(!t.Usual)
		} else if c.hidden {
			one.text = fmt.Sprintf("%s runs out of sight %s: %s", c.name, t.When, quote(c.script))
			one = one.dangerIf(true)
		}
		facts = append(facts, one)
	}
	return facts
}

func (t trigger) commands(text string) (commands []command, _ error) {
	if t.Format == ecosystem.Shell {
		return []command{{script: text}}, nil
	}
	all, err := parse(t.Format, text)
	if len(all.under(t.Keys)) > maxCommands {
		return nil, errTooMuch
	} else if t.Files == taskFiles {
		return tasksOnOpening(all), err
	}
	// The items of a list are the words of one command.
	var lastList string
	for _, s := range all.under(t.Keys) {
		list, key := "", s.path
		if last := len(key) - 1; isIndex(key[last]) || key[last] == "command" {
			list = strings.Join(key[:last], ".")
		}
		if n := len(commands); n > 0 && list != "" && (list == lastList || list == lastList+".args") && len(commands[n-1].script) < maxScript {
			commands[n-1].script += " " + quoteWord(s.value)
		} else if !t.except().MatchString(s.value) {
			name := strings.Join(slices.DeleteFunc(slices.Clone(key), isIndex), ".")
			if s.line == 0 && n < 10 { // Each search reads the file.
				s.line = lineOfKey(text, name)
			}
			commands = append(commands, command{name: "the setting " + quote(name), script: s.value, line: s.line})
			lastList = list
		}
	}
	return append(commands, t.called(all, commands)...), err
}

func isIndex(part string) bool { return strings.Trim(part, "0123456789") == "" }

func quoteWord(word string) string {
	if strings.ContainsAny(word, " |;&") {
		return ecosystem.Quote(word)
	}
	return word
}

// lineOfKey looks for the last part of a name.
func lineOfKey(text, name string) int {
	at := regexp.MustCompile(`(?im)(?:^|[\s.{"'])` + regexp.QuoteMeta(plain.Line(name[strings.LastIndex(name, ".")+1:], 200)) + `["']?\s*=`).FindStringIndex(text)
	if at == nil {
		return 1
	}
	return strings.Count(text[:at[1]], "\n") + 1
}

// called returns the named scripts that some commands run, however indirectly.
func (t trigger) called(all settings, commands []command) (more []command) {
	_, scripts := all.under(t.Scripts).by(2)
	for _, s := range all.under(t.Keys) {
		delete(scripts, strings.Join(s.path[:min(2, len(s.path))], "."))
	}
	for queue := slices.Clone(commands); len(queue) > 0 && len(scripts) > 0; queue = queue[1:] {
		for _, words := range readShell(queue[0].script).calls {
			for _, word := range words[min(1, len(words)-1):] {
				for _, prefix := range []string{"pre", "", "post"} {
					name := t.Scripts + "." + prefix + strings.TrimPrefix(strings.ToLower(word), "@")
					if script := scripts[name]; script != nil {
						c := command{name: "the setting " + quote(name), script: script.joined(), line: script[0].line}
						more, queue = append(more, c), append(queue, c)
						delete(scripts, name)
					}
				}
			}
		}
	}
	return more
}

// tasksOnOpening returns the tasks of VS Code's that start by themselves, and those that they depend on.
func tasksOnOpening(all settings) (commands []command) {
	names, tasks := all.under("tasks").by(2)
	if nested := all.under("tasks.tasks"); nested != nil {
		names, tasks = nested.by(3)
	}
	labelled := map[string][]string{}
	for _, name := range names {
		label := tasks[name].under("label").joined()
		labelled[label] = append(labelled[label], name)
	}
	queue := slices.DeleteFunc(names, func(name string) bool {
		return !strings.Contains(strings.ToLower(tasks[name].under("runoptions.runon").joined()), "folderopen")
	})
	for ; len(queue) > 0; queue = queue[1:] {
		task := tasks[queue[0]]
		delete(tasks, queue[0])
		for _, needed := range task.under("dependson") {
			queue = append(queue, labelled[needed.value]...)
			delete(labelled, needed.value)
		}
		hidden := task.under("presentation.reveal").joined() == "never" && (task.under("presentation.echo").joined() == "false" || task.under("hide").joined() == "true")
		for _, system := range []string{"", "linux.", "osx.", "windows."} {
			if words := task.under(system + "command " + system + "script " + system + "args " + system + "options.shell"); words != nil {
				name := "the task " + quote(task.under("label").joined())
				commands = append(commands, command{name, strings.ReplaceAll(words.joined(), "${workspaceFolder}/", ""), words[0].line, hidden})
			}
		}
	}
	return commands
}

// scriptsOf has a fact for each file of the repository that a file of settings runs, as it did before. Its key is the path.
func scriptsOf(name, before, after string) (facts []fact) {
	for _, t := range triggersOf(name) {
		if t.Format == "" {
			continue
		}
		old, _ := t.commands(before)
		had := map[string]bool{}
		for _, c := range old {
			had[c.script] = true
		}
		commands, _ := t.commands(after)
		for _, c := range slices.DeleteFunc(commands, func(c command) bool { return !had[c.script] }) {
			for _, script := range readShell(c.script).scripts {
				facts = append(facts, review(path.Join(home(name), script), 0, "a script has changed that %s runs %s", quote(name), t.When))
			}
		}
	}
	slices.SortStableFunc(facts, func(a, b fact) int { return strings.Compare(a.key, b.key) })
	return slices.CompactFunc(facts, func(a, b fact) bool { return a.key == b.key })
}
