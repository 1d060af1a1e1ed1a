package note

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cordon/internal/plain"
	"cordon/internal/report"
)

// DefaultTimeout is how long a finished check waits for a model.
const DefaultTimeout = 15 * time.Second

const maxAnswer = 1 << 20

const instructions = `Reword the summary of a check of a pull request, in three short sentences of plain English. ` +
	`Keep its facts, numbers and identifiers exactly, and add nothing. Use no Markdown, list or link.`

// Model is an OpenAI-compatible server. The zero Model is none.
type Model struct {
	URL, Name, Key string
	// Timeout bounds the call for a note. Zero means DefaultTimeout.
	Timeout time.Duration
}

// Validate names the setting to mend if there is no server to ask.
func (m Model) Validate() error {
	u, err := url.Parse(strings.TrimSpace(m.URL))
	switch {
	case m.URL == "":
		return errors.New("there is no model server; set CORDON_MODEL_URL")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("CORDON_MODEL_URL is not an HTTP address; give one that ends in /v1")
	}
	return nil
}

// Post asks for a chat completion. It follows no redirect, which could take the key elsewhere.
func (m Model) Post(ctx context.Context, question io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(m.URL), question)
	if err != nil {
		return nil, err
	}
	req.URL.Path = cmp.Or(req.URL.Path, "/")
	req.URL, req.Close = req.URL.JoinPath("chat", "completions"), true
	req.Header.Set("Content-Type", "application/json")
	if m.key() != "" {
		req.Header.Set("Authorization", "Bearer "+m.key())
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client.Do(req)
}

func (m Model) key() string { return strings.TrimSpace(m.Key) }

// Write words the note. When the model's cannot be used, it gives the template's and adds a warning to r.
func (m Model) Write(ctx context.Context, r *report.Report) report.Note {
	if m.URL == "" {
		return Template(r)
	}
	f, template := gather(r), Template(r)
	lead := ""
	if f.lead() != "" {
		lead = sentence(f.lead()) + " " // A model may leave facts out, and these must not be.
	}
	note, err := m.ask(ctx, strings.TrimPrefix(template.Text, lead))
	if err == nil {
		err = vet(note.Text, template.Text)
	}
	if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The note is the template's, not the model's: %v.", err))
		return template
	}
	note.Text = lead + note.Text
	return note
}

// ask makes one call. Its errors quote nothing of the server's, which may repeat the key.
func (m Model) ask(ctx context.Context, summary string) (report.Note, error) {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}

	// No token limit or temperature: reasoning models refuse both.
	question, _ := json.Marshal(map[string]any{"model": m.Name, "messages": []message{{"system", instructions}, {"user", summary}}})
	body, err := m.complete(ctx, question)
	if err != nil {
		return report.Note{}, err
	}
	var answer struct {
		Model   string
		Choices []struct {
			Message      message
			FinishReason string `json:"finish_reason"`
		}
	}
	if json.Unmarshal(body, &answer) != nil || len(answer.Choices) == 0 {
		return report.Note{}, errors.New("the server's answer is not a chat completion; check that CORDON_MODEL_URL ends in /v1")
	}
	choice := answer.Choices[0]
	note := report.Note{
		Text: plain.Line(afterThinking(choice.Message.Content), maxAnswer),
		By:   plain.Line(cmp.Or(m.Name, answer.Model, "model"), 200),
	}
	switch {
	case choice.FinishReason == "length":
		return report.Note{}, errors.New("the server cut it short")
	// Local servers are given a placeholder such as "none", which is no secret and may be a word.
	case len(m.key()) >= 8 && strings.Contains(note.Text+note.By, m.key()):
		return report.Note{}, errors.New("it holds the key")
	}
	return note, nil
}

// afterThinking drops a reasoning model's thoughts. Some chat templates put the opening tag into the prompt.
func afterThinking(text string) string {
	parts := strings.Split(text, "</think>")
	text, _, _ = strings.Cut(parts[len(parts)-1], "<think>")
	return text
}

func (m Model) complete(ctx context.Context, question []byte) ([]byte, error) {
	if err := m.Validate(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.Timeout, DefaultTimeout))
	defer cancel()
	resp, err := m.Post(ctx, bytes.NewReader(question))
	if err != nil {
		return nil, m.unanswered(err)
	}
	defer resp.Body.Close()
	if code := resp.StatusCode; code != http.StatusOK {
		advice := ""
		switch {
		case code == http.StatusUnauthorized, code == http.StatusForbidden:
			advice = "; check CORDON_MODEL_KEY"
		case code == http.StatusBadRequest, code == http.StatusNotFound:
			advice = "; check CORDON_MODEL, and that CORDON_MODEL_URL ends in /v1"
		case code/100 == 3:
			advice = "; no redirect is followed, so set CORDON_MODEL_URL to the final address"
		}
		return nil, fmt.Errorf("the server answered HTTP %d%s", code, advice)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return nil, m.unanswered(err)
	}
	return body, nil
}

// unanswered leaves the address out too: the report may become a public comment.
func (m Model) unanswered(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer within %v (--model-timeout)", cmp.Or(m.Timeout, DefaultTimeout))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server's certificate is not trusted; name the CA in SSL_CERT_FILE")
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return errors.New("the server at CORDON_MODEL_URL could not be reached")
	}
	return errors.New("the call failed; check CORDON_MODEL_URL and CORDON_MODEL_KEY")
}
