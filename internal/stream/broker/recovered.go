package broker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// storedConsumers lists the consumers' folders of each stream that has events on disk.
func storedConsumers(dir string) map[string][]os.DirEntry {
	stored := map[string][]os.DirEntry{}
	streams, _ := os.ReadDir(streamsFolder(dir)) // a new data folder has none
	for _, stream := range streams {
		// No stream has a dot in its name: that is somebody's copy, or what is left of a deleted one.
		if m := (mender{stream: stream.Name(), dir: dir}); !strings.Contains(m.stream, ".") && len(m.blocks()) > 0 {
			stored[m.stream], _ = os.ReadDir(m.path("obs"))
		}
	}
	return stored
}

// checkRecovered deals with the streams and consumers whose files the server could not read. It only warns of them, and
// goes on as if they had never been.
func checkRecovered(s *server.Server, dir string, stored map[string][]os.DirEntry, logger *slog.Logger) error {
	known, err := knownConsumers(s)
	if err != nil {
		return err
	}
	for stream, consumers := range stored {
		folder := filepath.Join(streamsFolder(dir), stream)
		names, recovered := known[stream]
		switch {
		case !recovered && holdsEvents(stream):
			return fmt.Errorf("it could not open stream %s, for the reason logged above: make room on the disk, or restore %s from a backup, or move it away to start empty", stream, folder)
		case !recovered:
			logger.Error("the server could not open a stream: stop the worker, and restore or remove its folder", "folder", folder)
			continue
		}
		for _, consumer := range consumers {
			if name := consumer.Name(); !slices.Contains(names, name) {
				if err := dropConsumer(filepath.Join(folder, "obs", name), logger); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// dropConsumer removes a damaged consumer if it is the workers'. They make it again, and recognise what they have answered.
func dropConsumer(folder string, logger *slog.Logger) error {
	if name := filepath.Base(folder); !strings.HasPrefix(name, "taskbrief-tasks") && !strings.HasPrefix(name, "taskbrief-records") {
		logger.Error("the server could not open a consumer: remove its folder, and have its program make it again", "folder", folder)
		return nil
	}
	logger.Warn("replacing a damaged consumer; no task is lost or repeated", "folder", folder)
	return os.RemoveAll(folder)
}

func knownConsumers(s *server.Server) (map[string][]string, error) {
	info, err := s.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Consumer: true})
	if err != nil {
		return nil, err
	}
	known := map[string][]string{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			known[stream.Name] = nil
			for _, consumer := range stream.Consumer {
				known[stream.Name] = append(known[stream.Name], consumer.Name)
			}
		}
	}
	return known, nil
}
