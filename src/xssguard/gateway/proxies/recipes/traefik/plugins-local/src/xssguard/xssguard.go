// Package xssguard asks the decision service about each request, body and all.
// It speaks HAProxy's protocol SPOP. Traefik interprets this file, so there is nothing to build.
package xssguard

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
)

const (
	hello, notify, agentHello, ack = 1, 3, 101, 103
	stringType                     = 8
	mostAnswerBytes                = 1 << 24
	mostBodyBytes                  = 1 << 27
	// Longer than the service's decision_seconds.
	answerTime = 30 * time.Second
)

var exhausted = regexp.MustCompile("too many open files|cannot assign|no buffer|cannot allocate")

// Config is the middleware's part of the dynamic configuration.
type Config struct {
	Address      string `json:"address"`
	FailOpen     bool   `json:"failOpen"`
	MaxBodyBytes int    `json:"maxBodyBytes"`
}

// CreateConfig gives the defaults.
func CreateConfig() *Config {
	return &Config{Address: "127.0.0.1:9000", MaxBodyBytes: 16 << 20}
}

type guard struct {
	next    http.Handler
	config  *Config
	opening string
	idle    chan net.Conn
}

// New makes the middleware.
func New(_ context.Context, next http.Handler, config *Config, _ string) (http.Handler, error) {
	if config.MaxBodyBytes < 0 || config.MaxBodyBytes > mostBodyBytes {
		return nil, errors.New("maxBodyBytes must be between 0 and 134217728")
	}
	opening := "\x08xssguard\x07\x05token\x08" + text(os.Getenv("XSSGUARD_SERVICE_TOKEN"))
	return &guard{next, config, opening, make(chan net.Conn, 256)}, nil
}

func (g *guard) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	var body []byte
	whole := "\x11"
	if request.ContentLength != 0 {
		var err error
		body, err = io.ReadAll(io.LimitReader(request.Body, int64(g.config.MaxBodyBytes)+1))
		if err != nil {
			http.Error(response, "The request could not be read.", http.StatusBadRequest)
			return
		}
		if len(body) > g.config.MaxBodyBytes {
			whole = "\x01"
			request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), request.Body))
		} else {
			request.Body = io.NopCloser(bytes.NewReader(body))
		}
	}
	// Only WebSockets: any other upgrade would open a tunnel for requests that nobody inspects.
	if upgrade := request.Header["Upgrade"]; len(upgrade) > 0 {
		if !strings.EqualFold(strings.Join(upgrade, ","), "websocket") {
			request.Header.Del("Upgrade")
		}
	}
	headers := bytes.NewBufferString("Host: " + request.Host + "\r\n")
	request.Header.Write(headers)
	request.Trailer.Write(headers)
	client, _, _ := net.SplitHostPort(request.RemoteAddr)
	message := g.opening + "\x06client\x08" + text(client) + "\x06method\x08" + text(request.Method) +
		"\x06target\x08" + text(request.URL.RequestURI()) + "\x07headers\x08" + text(headers.String()) +
		"\x05whole" + whole + "\x04body\x08" + number(len(body))

	answer, err := g.ask(message, body)
	if err != nil {
		log.Print("xssguard gave no verdict: " + err.Error())
		// Clients can use up Traefik's own sockets, which is no failure of xssguard's.
		if g.config.FailOpen && !exhausted.MatchString(err.Error()) {
			g.next.ServeHTTP(response, request)
		} else {
			http.Error(response, "The request could not be checked.", http.StatusServiceUnavailable)
		}
	} else if answer == "\x01\x03\x02\x06status\x03\xc8" {
		g.next.ServeHTTP(response, request)
	} else {
		g.refuse(response, request, answer)
	}
}

func (g *guard) refuse(response http.ResponseWriter, request *http.Request, answer string) {
	status, variables := http.StatusInternalServerError, map[string]string{}
	for answer != "" {
		size, rest := readNumber(answer[3:])
		name, kind := rest[:size], rest[size]
		value, after := readNumber(rest[size+1:])
		if kind == stringType {
			variables[name] = after[:value]
			answer = after[value:]
		} else {
			status = value
			answer = after
		}
	}
	if status >= 500 && g.config.FailOpen {
		log.Print("xssguard gave no verdict: " + variables["x_incident_id"])
		g.next.ServeHTTP(response, request)
		return
	}
	for name, value := range variables {
		if name != "page" {
			response.Header().Set(strings.ReplaceAll(name, "_", "-"), value)
		}
	}
	response.WriteHeader(status)
	response.Write([]byte(variables["page"]))
}

func (g *guard) ask(message string, body []byte) (string, error) {
	var connection net.Conn
	isNew := false
	select {
	case kept := <-g.idle:
		connection = kept
	default:
		dialled, err := dial(g.config.Address)
		if err != nil {
			return "", err
		}
		connection = dialled
		isNew = true
	}
	answer, err := exchange(connection, notify, message, body, ack)
	if err == nil {
		select {
		case g.idle <- connection:
		default:
			connection.Close()
		}
		return answer, nil
	}
	connection.Close()
	// The service ends connections that have been idle for long.
	if !isNew && !os.IsTimeout(err) {
		return g.ask(message, body)
	}
	return "", err
}

func dial(address string) (net.Conn, error) {
	connection, err := net.DialTimeout("tcp", address, 2*time.Second)
	if err != nil {
		return nil, err
	}
	greeting := text("supported-versions") + "\x08" + text("2.0") + text("capabilities") + "\x08\x00" +
		text("max-frame-size") + "\x03" + number(mostAnswerBytes)
	if _, err = exchange(connection, hello, greeting, nil, agentHello); err != nil {
		connection.Close()
		return nil, err
	}
	return connection, nil
}

func exchange(connection net.Conn, kind byte, payload string, body []byte, reply byte) (string, error) {
	connection.SetDeadline(time.Now().Add(answerTime))
	start := []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00" + payload)
	binary.BigEndian.PutUint32(start, uint32(len(start)-4+len(body)))
	start[4] = kind
	frame := net.Buffers{start, body}
	if _, err := frame.WriteTo(connection); err != nil {
		return "", err
	}
	if _, err := io.ReadFull(connection, start[:11]); err != nil {
		return "", err
	}
	size := int(binary.BigEndian.Uint32(start)) - 7
	if start[4] != reply || size < 0 || size > mostAnswerBytes {
		return "", errors.New("this is no decision service")
	}
	answer := make([]byte, size)
	_, err := io.ReadFull(connection, answer)
	return string(answer), err
}

func text(value string) string {
	return number(len(value)) + value
}

func number(n int) string {
	if n < 240 {
		return string([]byte{byte(n)})
	}
	octets := []byte{byte(n | 240)}
	for n = (n - 240) >> 4; n >= 128; n = (n - 128) >> 7 {
		octets = append(octets, byte(n|128))
	}
	return string(append(octets, byte(n)))
}

func readNumber(data string) (int, string) {
	n, at := int(data[0]), 1
	for goesOn := n >= 240; goesOn; at++ {
		n += int(data[at]) << uint(7*at-3)
		goesOn = data[at] >= 128
	}
	return n, data[at:]
}
