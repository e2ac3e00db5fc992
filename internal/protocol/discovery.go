package protocol

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/joinbus/joinbus/subjects"
)

// serviceVersion is that of the protocol.
const serviceVersion = "1.0.0"

// discover answers NATS micro. The library's own service would time only the
// hand-over of each request to its goroutine, and would count no error frame.
func (s *Server) discover(msg *nats.Msg) {
	name, started := s.board.Node()
	tokens := strings.Split(msg.Subject, ".") // $SRV.VERB.SERVICE.ID
	if !s.mayAnswer(msg.Reply) || len(tokens) == 4 && tokens[3] != name {
		return
	}
	identity := micro.ServiceIdentity{Name: subjects.Service, ID: name, Version: serviceVersion, Metadata: map[string]string{}}
	var body []byte
	var err error
	switch tokens[1] {
	case micro.PingVerb.String():
		body, err = json.Marshal(micro.Ping{ServiceIdentity: identity, Type: micro.PingResponseType})
	case micro.InfoVerb.String():
		body, err = json.Marshal(micro.Info{
			ServiceIdentity: identity, Type: micro.InfoResponseType, Description: "Distributed SQL joins", Endpoints: endpoints(),
		})
	case micro.StatsVerb.String():
		body, err = json.Marshal(micro.Stats{
			ServiceIdentity: identity, Type: micro.StatsResponseType, Started: started.UTC(), Endpoints: s.endpointStats(),
		})
	default:
		return
	}
	if err == nil {
		err = msg.Respond(body)
	}
	if err != nil {
		s.logger.Warn("service discovery got no answer", "error", err)
	}
}

func endpoints() (list []micro.EndpointInfo) {
	for _, subject := range subjects.Public() {
		list = append(list, micro.EndpointInfo{Name: subjects.Kind(subject), Subject: subject, QueueGroup: subjects.QueueGroup})
	}
	return list
}

func (s *Server) endpointStats() (list []*micro.EndpointStats) {
	for _, endpoint := range endpoints() {
		tally := s.board.Tally(endpoint.Name)
		list = append(list, &micro.EndpointStats{
			Name: endpoint.Name, Subject: endpoint.Subject, QueueGroup: endpoint.QueueGroup,
			NumRequests: tally.Requests, NumErrors: tally.Failed(),
			LastError:      string(tally.Latest), // its message could quote another user's SQL
			ProcessingTime: tally.Elapsed, AverageProcessingTime: tally.Elapsed / time.Duration(max(tally.Requests, 1)),
		})
	}
	return list
}
