//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
)

// family is how many generated packages hang from one direct dependency, itself included.
const family = 20

var words = strings.Fields(`value index options result buffer length node parent token state error input
output config target source count offset entry cache stream name type key path item list range scope`)

// source makes a module of a seeded size: log-normal, with a median of 1.5 KiB.
func source(r *rand.Rand) []byte {
	size := int(min(1536*math.Exp(1.4*r.NormFloat64()), 512<<10))
	word := func() string { return words[r.IntN(len(words))] }
	text := []byte("'use strict';\n")
	for len(text) < size {
		text = fmt.Appendf(text, "/** Returns the %s of the %s, or its %s. */\nexports.%s_%x = function (a, b) {\n"+
			"  if (a.%s > %d) return b.%s(a.%s, '%s');\n  return { %s: a.%s, ...b };\n};\n",
			word(), word(), word(), word(), r.Uint32(), word(), r.IntN(1000), word(), word(), word(), word(), word())
	}
	return text
}

func packageName(i int) string { return fmt.Sprintf("generated-%04d", i) }

// generatedPackage depends on up to three others of its family, and counts them.
// Most have a few files and some have hundreds, for a mean of about ten.
func generatedPackage(i int) (content files, dependencies object) {
	r := rand.New(rand.NewPCG(1, uint64(i)))
	content, dependencies = files{"README.md": source(r), "index.d.ts": []byte("export const packages: number;\n")}, object{}
	index := "'use strict';\nexports.packages = 1;\n"
	for n := range 1 + int(min(2.7*math.Exp(1.2*r.NormFloat64()), 400)) {
		name := fmt.Sprintf("lib/part%d.js", n)
		if n >= 8 {
			name = fmt.Sprintf("lib/more%d/part%d.js", n/8, n)
		}
		content[name] = source(r)
		if n < 2 {
			index += fmt.Sprintf("exports.part%d = require('./%s');\n", n, name)
		}
	}
	place := i % family
	for n := 3*place + 1; n <= 3*place+3 && n < family; n++ {
		name := packageName(i - place + n)
		dependencies[name] = "^1.0.0"
		index += fmt.Sprintf("exports.packages += require('%s').packages;\n", name)
	}
	content["index.js"] = []byte(index)
	content["package.json"] = encode(object{"name": packageName(i), "version": "1.0.0", "license": "MIT", "main": "index.js", "dependencies": dependencies})
	return content, dependencies
}

// generated is a project whose four test files load a third of its packages between them.
func (b *bench) generated(count int) *project {
	return b.project(fmt.Sprintf("packages-%d", count), packageName(0), func() (files, error) {
		content, direct, locked := files{}, object{}, object{}
		for i := range count {
			own, dependencies := generatedPackage(i)
			entry := object{"license": "MIT", "dependencies": dependencies}
			tarball, err := pack(own)
			if err == nil {
				err = b.registry.publish(tarball, entry)
			}
			if err != nil {
				return nil, err
			}
			locked["node_modules/"+packageName(i)] = entry
			if i%family == 0 {
				direct[packageName(i)] = "^1.0.0"
			}
			if i%(3*family) == 0 {
				name := fmt.Sprintf("test/load%d.test.js", i/(3*family)%4)
				content[name] = fmt.Appendf(content[name], "require('node:test')('%s', () => require('node:assert').equal(require('%[1]s').packages, %d));\n", packageName(i), family)
			}
		}
		locked[""] = object{"name": "generated", "dependencies": direct}
		content["package.json"] = encode(object{"name": "generated", "private": true, "scripts": object{"test": "node --test"}, "dependencies": direct})
		content["package-lock.json"] = encode(object{"name": "generated", "lockfileVersion": 3, "requires": true, "packages": locked})
		return content, nil
	})
}

// manyFiles is the empty project with more committed files.
func (b *bench) manyFiles(count int) *project {
	return b.project(fmt.Sprintf("files-%d", count), "", func() (files, error) {
		content, err := readFolder(filepath.Join(workloads, "empty"))
		r := rand.New(rand.NewPCG(2, 0))
		for i := range count {
			content[fmt.Sprintf("src/%d/%d/part%d.js", i/400, i/20%20, i)] = source(r)
		}
		return content, err
	})
}

// muchOutput is the empty project with a test script that prints first.
func (b *bench) muchOutput(mib int) *project {
	return b.project(fmt.Sprintf("output-%d", mib), "", func() (files, error) {
		content, err := readFolder(filepath.Join(workloads, "empty"))
		const line = "a line of sixty-four bytes, such as a talkative test might show"
		script := fmt.Sprintf("yes '%s' | head -c %d && node --test", line, mib<<20)
		content["package.json"] = encode(object{"name": "empty", "private": true, "scripts": object{"test": script}})
		return content, err
	})
}
