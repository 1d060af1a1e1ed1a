package render

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// StyleSource is what a Content-Security-Policy must list to admit the style of HTML's page.
func StyleSource() string {
	// A browser hashes the style with its line ends made uniform.
	digest := sha256.Sum256([]byte(strings.ReplaceAll(htmlStyle, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}
