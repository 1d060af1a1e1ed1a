package e2b

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cordon/internal/api"
	"cordon/internal/service/keys"
)

const (
	// maxVisits bounds the requests to one sandbox's ports, well below its share of calls, so
	// that strangers cannot keep its owner from running commands.
	maxVisits    = 128
	maxAllVisits = 1024

	trafficHeader = "E2b-Traffic-Access-Token"
)

// visits counts the requests that are open to guests' ports.
type visits struct {
	mu   sync.Mutex
	all  int
	byID map[string]int
}

// begin returns nil if there is no room.
func (v *visits) begin(id string) (end func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.all >= maxAllVisits || v.byID[id] >= maxVisits {
		return nil
	} else if v.byID == nil {
		v.byID = map[string]int{}
	}
	v.all++
	v.byID[id]++
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.all--
		v.byID[id]--
		if v.byID[id] == 0 {
			delete(v.byID, id)
		}
	}
}

// visit passes a request, or a WebSocket, to a port in a guest. Anyone may be asking, so its errors tell little.
func (s *Server) visit(w http.ResponseWriter, r *http.Request) error {
	id := r.Header.Get(idHeader)
	port, err := strconv.ParseUint(r.Header.Get(portHeader), 10, 16)
	if err != nil || port == 0 {
		return api.Errorf(api.Invalid, "expected a port from 1 to 65535")
	}
	notRunning := api.Errorf(api.Upstream, "The sandbox was not found or is not running")
	info, err := s.Sandboxes.Get(r.Context(), id)
	inbound := annexOf(info).Network
	// A name can be guessed, and the interpreter runs whatever it is sent.
	open := inbound.AllowPublicTraffic && info.ID == id && port != interpreterPort
	switch admitted := open || s.admitsVisit(r, info.ID); {
	case !admitted && !guestHost.MatchString("1-"+id+"."):
		return &failure{http.StatusForbidden, fmt.Sprintf("a sandbox's name opens it only with a key, as `Authorization: Bearer KEY`; for a browser, run `cordon port NAME %d`", port)}
	case err != nil:
		return notRunning
	case !admitted:
		return &failure{http.StatusForbidden, "the sandbox takes no public traffic; send its trafficAccessToken in " + trafficHeader + ", or create it with allowPublicTraffic"}
	}
	id = info.ID
	end := s.visits.begin(id)
	if end == nil {
		return api.Errorf(api.Full, "too many connections are open to the sandbox's ports")
	}
	defer end()
	conn, life, err := s.Sandboxes.Dial(r.Context(), id, uint16(port))
	if api.Is(err, api.Conflict) {
		if err := s.wake(r.Context(), id); err != nil {
			s.Log.Warn("traffic could not resume a sandbox", "sandbox", id, "error", err)
		}
		conn, life, err = s.Sandboxes.Dial(r.Context(), id, uint16(port))
	}
	if api.Is(err, api.Invalid) && port == interpreterPort && s.startInterpreter(r.Context(), id) {
		conn, life, err = s.Sandboxes.Dial(r.Context(), id, uint16(port))
	}
	if api.Is(err, api.Invalid) {
		return api.Errorf(api.Upstream, "The sandbox is running but port %d is not open", port)
	} else if err != nil {
		return notRunning
	}
	defer conn.Close()
	defer endWith(life, w)()
	return s.relay(w, r, conn, inbound, int(port))
}

// admitsVisit takes either token of the sandbox, or a key.
func (s *Server) admitsVisit(r *http.Request, id string) bool {
	if secret, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		if key := s.Keys.Bearer(secret, s.Key); key.Has(api.ScopeSandboxes) {
			keys.Admit(r.Context(), key)
			return true
		}
	}
	return s.holds(r.Context(), forTraffic, id, is(r.Header.Get(trafficHeader))) || s.holds(r.Context(), forEnvd, id, is(r.Header.Get("X-Access-Token")))
}

// endWith keeps a client that has stalled from holding its place once the sandbox is gone.
func endWith(life context.Context, w http.ResponseWriter) (stop func()) {
	ended := make(chan struct{})
	disarm := context.AfterFunc(life, func() {
		defer close(ended)
		control, soon := http.NewResponseController(w), time.Now().Add(5*time.Second)
		_, _ = control.SetReadDeadline(soon), control.SetWriteDeadline(soon)
	})
	return func() {
		if !disarm() {
			<-ended
		}
	}
}

func (s *Server) relay(w http.ResponseWriter, r *http.Request, conn net.Conn, inbound network, port int) (err error) {
	ownOrigin := s.guestOf(r.Host) != nil
	proxy := httputil.ReverseProxy{
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // The connection can lead nowhere but into the guest.
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", "localhost", p.In.URL.RawQuery
			if slices.Contains(inbound.HTTPSPorts, port) {
				p.Out.URL.Scheme = "https"
			}
			p.Out.Host = cmp.Or(inbound.hostFor(strconv.Itoa(port)), p.In.Host)
			p.SetXForwarded()
			s.withhold(p.Out.Header, ownOrigin)
		},
		ModifyResponse: func(answer *http.Response) error {
			if ownOrigin {
				w.Header().Del("X-Content-Type-Options")
			} else {
				disarm(answer.Header)
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {
			err = api.Errorf(api.Upstream, "port %d of the sandbox gave no answer in HTTP", port)
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	// Otherwise the server closes the request's body once the answer begins, and the transport then cuts the answer off.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy.ServeHTTP(w, r)
	return err
}

// withhold takes out of a request what is the service's. A guest's own credentials may use the same headers.
func (s *Server) withhold(header http.Header, ownOrigin bool) {
	for name, values := range header {
		secret := slices.ContainsFunc(values, func(value string) bool {
			_, afterScheme, _ := strings.Cut(value, " ")
			return strings.Contains(value, tokenPrefix) || s.Keys.Bearer(value, s.Key) != nil || s.Keys.Bearer(strings.TrimSpace(afterScheme), s.Key) != nil
		})
		if secret || name == idHeader || name == portHeader || (name == "Cookie" && !ownOrigin) {
			delete(header, name)
		}
	}
}

// disarm is for an answer that goes out under the API's host name. No browser may run it, keep it, or let it speak for that origin.
func disarm(header http.Header) {
	for _, name := range []string{"Set-Cookie", "Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc", "Service-Worker-Allowed", "Nel", "Report-To"} {
		header.Del(name)
	}
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cache-Control", "no-store")
}
