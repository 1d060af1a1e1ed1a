package python

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// poetry turns a table of Poetry's or Pipenv's dependencies into requirements. It leaves out the optional ones.
func poetry(dependencies map[string]any) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		variants, several := dependencies[name].([]any)
		if !several {
			variants = []any{dependencies[name]}
		}
		for _, spec := range variants {
			switch {
			case name == "python" || table[bool](spec, "optional"):
			case table[string](spec, "path") != "":
				all = append(all, "./"+table[string](spec, "path"))
			case table[string](spec, "git")+table[string](spec, "url") != "":
				all = append(all, name+" @ "+table[string](spec, "git")+table[string](spec, "url"))
			default:
				all = append(all, poetryRequirement(name, spec))
			}
		}
	}
	return all
}

func poetryRequirement(name string, spec any) string {
	if extras := texts(table[any](spec, "extras")); len(extras) > 0 {
		name += "[" + strings.Join(extras, ",") + "]"
	}
	var markers []string
	for _, clause := range specifiers(table[string](spec, "python")) {
		if match := comparison.FindStringSubmatch(clause); match != nil {
			markers = append(markers, fmt.Sprintf("python_full_version %s '%s'", match[1], match[2]))
		}
	}
	if platform := table[string](spec, "platform"); platform != "" {
		markers = append(markers, "sys_platform == '"+platform+"'")
	}
	if own := table[string](spec, "markers"); own != "" {
		markers = append(markers, "("+own+")")
	}
	line := name + strings.Join(specifiers(cmp.Or(table[string](spec), table[string](spec, "version"))), ",")
	if len(markers) > 0 {
		line += "; " + strings.Join(markers, " and ")
	}
	return line
}

var comparison = regexp.MustCompile(`(\^|~=|~|[<>]=?|[=!]=|)\s*(\d[\w.*!+-]*)`)

// specifiers turns a constraint of Poetry's into those of PEP 440, which cannot say "or".
func specifiers(constraint string) (all []string) {
	if strings.Contains(constraint, "|") {
		return nil
	}
	for _, match := range comparison.FindAllStringSubmatch(constraint, -1) {
		operator, version := match[1], match[2]
		parts := strings.Split(version, ".")
		// kept is how many of the numbers may not change.
		kept := min(2, len(parts))
		switch operator {
		case "^":
			kept = slices.IndexFunc(parts, func(part string) bool { return part != "0" }) + 1
			kept = cmp.Or(kept, len(parts))
		case "~":
		default:
			all = append(all, cmp.Or(operator, "==")+version)
			continue
		}
		all = append(all, ">="+version, "=="+strings.Join(parts[:kept], ".")+".*")
	}
	return all
}
