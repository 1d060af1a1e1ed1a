package scan

import (
	"bytes"
	"strings"
	"unicode"
)

// media are the extensions of files that nobody reads in a review.
const media = "png jpg jpeg gif webp avif bmp ico icns tif tiff woff woff2 ttf otf eot mp3 mp4 wav ogg webm mov flac pdf"

// sources are those of files that can only be text.
const sources = "js mjs cjs jsx ts tsx py rb sh go rs java php c h cpp"

var (
	code = pattern(`^#!/|\b(?:require|eval|exec|Function|system|console\.log)\s*\(|\bfunction\b\s*\w*\s*\(|\)\s*=>|(?m:^\s*(?:import \w|(?:const|var|let) \w+\s*=))|\b(?:curl|wget)\s+\S`)
	// markup is what a picture may really be, or a failed download of one.
	markup  = pattern(`^\s*(?:<|%PDF-)`)
	secrets = pattern(`(?:^|/)(?:\.ssh|\.aws|\.gnupg|\.kube|\.docker|\.netrc|\.npmrc|\.git-credentials|proc/self|etc/(?:passwd|shadow))(?:/|$)`)
)

func disguises(f File, after string) (facts []fact) {
	if strings.ContainsFunc(f.Path, func(r rune) bool { return isDirection(r) || unicode.IsControl(r) }) && f.Before == nil {
		facts = append(facts, review("", 0, "the name of a file holds a character that changes how it is shown"))
	}
	switch {
	case f.Leaves:
		facts = append(facts, review("", 1, "a link leads out of the repository's files, to %s", quote(f.Link)).dangerIf(secrets().MatchString(f.Link)))
	case among(extension(f.Path), sources) && isBinary(f.After):
		facts = append(facts, review("", 0, "a source file is not text, so neither a diff nor cordon shows what it does"))
	case !among(extension(f.Path), media):
	case isProgram(f.After):
		facts = append(facts, review("", 0, "a file that is named .%s is a compiled program", extension(f.Path)).dangerIf(true))
	case !markup().MatchString(after):
		if at := code().FindStringIndex(after); at != nil {
			facts = append(facts, review("", indexLines(after).at(at[1]-1), "a file that is named .%s is a script", extension(f.Path)).dangerIf(true))
		}
	}
	return facts
}

// isProgram knows those of Linux, macOS and Windows.
func isProgram(content []byte) bool {
	return bytes.HasPrefix(content, []byte("\x7fELF")) || bytes.HasPrefix(content, []byte("\xcf\xfa\xed\xfe")) ||
		bytes.HasPrefix(content, []byte("MZ")) && bytes.Contains(content[:min(len(content), 1024)], []byte("PE\x00\x00"))
}
