package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"cordon/internal/host/hostnet"
	"cordon/internal/service/sandboxes"
)

// listenAddress refuses to let the key and all traffic cross a network in the clear, unless that is spelled out.
func (s *Service) listenAddress() (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", s.Listen)
	if err == nil && !addr.IP.IsLoopback() && s.CertFile == "" && !s.NoTLS {
		err = fmt.Errorf("%q is not on loopback, so keys would cross the network in the clear; "+
			"give --tls-cert and --tls-key, or --no-tls if a proxy or a private link protects it", s.Listen)
	}
	return addr, err
}

// openPort also chooses the main key, and keeps every sandbox from the port.
func (s *Service) openPort(folder sandboxes.Folder) (port net.Listener, err error) {
	var secure *tls.Config
	if s.CertFile != "" || s.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key take a certificate and its key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	s.Key = strings.TrimSpace(s.Key)
	if s.Key == "" {
		s.Key, err = folder.Key()
		if err != nil {
			return nil, err
		}
		s.Log.Info("requests need the stored key", "file", folder.KeyFile())
	}
	addr, err := s.listenAddress()
	if err == nil {
		port, err = net.ListenTCP("tcp", addr)
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	addr = port.Addr().(*net.TCPAddr)
	s.Domain = cmp.Or(s.Domain, fmt.Sprint("localhost:", addr.Port))
	s.base.Network = hostnet.Guarded{Network: s.base.Network, Port: uint16(addr.Port)}
	s.url = "http://" + addr.String()
	if secure != nil {
		port, s.url = tls.NewListener(port, secure), "https://"+addr.String()
	}
	return port, nil
}
