// Package fault holds the errors that users see: a stable code, a message that
// names the cause and, for SQL, the place.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// Code is the machine-readable part of an error frame.
type Code string

// The codes of the error frame.
const (
	Syntax      Code = "syntax"      // the SQL does not parse
	Unsupported Code = "unsupported" // valid SQL that joinbus does not run
	Invalid     Code = "invalid"     // a bad request, name, type or option
	NotFound    Code = "not_found"   // no such table or column
	Exists      Code = "exists"      // the name is taken
	Data        Code = "data"        // overflow, division by zero, a value that does not convert
	Conflict    Code = "conflict"    // another write changed the table first
	TooLarge    Code = "too_large"   // past a stated limit
	Memory      Code = "memory"      // the node's memory limit was reached
	Busy        Code = "busy"        // too many queries are waiting
	Denied      Code = "denied"      // the caller may not do this
	Cancelled   Code = "cancelled"   // the client cancelled or went silent
	Timeout     Code = "timeout"     // the query ran out of time
	Unavailable Code = "unavailable" // a node or shard cannot be reached
	Corrupt     Code = "corrupt"     // stored or received bytes fail their checks
	Internal    Code = "internal"    // a fault in joinbus
)

// Error is an error with a code.
type Error struct {
	Code    Code   `json:"code" msgpack:"code"`
	Message string `json:"message" msgpack:"message"`
	// Position counts characters of the SQL text from 1; 0 means no place.
	Position int `json:"position,omitempty" msgpack:"position,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New formats an error with the given code.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// From gives any error a code, keeping the text that callers wrapped around it.
func From(err error) *Error {
	result := &Error{Code: Internal, Message: err.Error()}
	var coded *Error
	switch {
	case errors.As(err, &coded):
		result.Code, result.Position = coded.Code, coded.Position
	case errors.Is(err, context.Canceled):
		result.Code = Cancelled
	case errors.Is(err, context.DeadlineExceeded):
		result.Code = Timeout
	}
	return result
}
