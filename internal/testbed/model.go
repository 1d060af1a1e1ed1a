package testbed

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Model is a server of OpenAI's chat completions on loopback, streamed or not.
type Model struct {
	// URL ends in /v1. Key is the only key that it accepts.
	URL, Key string

	mu       sync.Mutex
	reply    string
	instead  http.HandlerFunc
	requests []string
}

// NewModel starts a Model that gives the same reply to every prompt.
func NewModel(t testing.TB, reply string) *Model {
	m := &Model{Key: "sk-testbed-model-key", reply: reply}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", m.complete)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	m.URL = server.URL + "/v1"
	return m
}

// Model starts a model called test-model, and sets cordon to use it.
func (w *World) Model(reply string) *Model {
	m := NewModel(w.T, reply)
	w.Setenv("CORDON_MODEL_URL", m.URL)
	w.Setenv("CORDON_MODEL", "test-model")
	w.Setenv("CORDON_MODEL_KEY", m.Key)
	return m
}

// Say changes the reply, and undoes Instead.
func (m *Model) Say(reply string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply, m.instead = reply, nil
}

// Instead hands later requests to h.
func (m *Model) Instead(h http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.instead = h
}

// Requests returns the body of each request so far.
func (m *Model) Requests() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) complete(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	m.requests = append(m.requests, string(body))
	reply, instead := m.reply, m.instead
	m.mu.Unlock()
	var asked struct {
		Model    string
		Messages []Object
		Stream   bool
	}
	answer := func(kind string, choice Object) Object {
		choice["index"] = 0
		return Object{"id": "chatcmpl-1", "object": kind, "created": 1, "model": asked.Model, "choices": []Object{choice}}
	}
	switch {
	case instead != nil:
		instead(w, r)
	case r.Header.Get("Authorization") != "Bearer "+m.Key:
		// Real servers quote the key too.
		Always(http.StatusUnauthorized, Object{"error": Object{"code": "invalid_api_key", "message": "Incorrect key: " + r.Header.Get("Authorization")}})(w, r)
	case json.Unmarshal(body, &asked) != nil || len(asked.Messages) == 0:
		Always(http.StatusBadRequest, Object{"error": Object{"type": "invalid_request_error", "message": "messages is required"}})(w, r)
	case !asked.Stream:
		Always(http.StatusOK, answer("chat.completion", Object{"message": Object{"role": "assistant", "content": reply}, "finish_reason": "stop"}))(w, r)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(delta Object, finish any) {
			fmt.Fprintf(w, "data: %s\n\n", answer("chat.completion.chunk", Object{"delta": delta, "finish_reason": finish}))
			_ = http.NewResponseController(w).Flush()
		}
		send(Object{"role": "assistant", "content": ""}, nil)
		for word := range strings.SplitAfterSeq(reply, " ") {
			send(Object{"content": word}, nil)
		}
		send(Object{}, "stop")
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// Always gives every request one answer: a string as it is, and anything else as JSON.
func Always(status int, body any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if text, ok := body.(string); ok {
			w.WriteHeader(status)
			fmt.Fprint(w, text)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}
