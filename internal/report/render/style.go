package render

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// StyleSource is what a Content-Security-Policy must list to admit the style of HTML's page.
func StyleSource() string {
	digest := sha256.Sum256([]byte(pageStyle()))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// pageStyle has its line ends made uniform, as a browser does before it hashes a style.
func pageStyle() string { return strings.ReplaceAll(htmlStyle, "\r\n", "\n") }
