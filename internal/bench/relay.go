package main

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// relayCommand is the limit: it republishes each task as it came, and searches nothing.
func relayCommand() *cobra.Command {
	config := broker.Config{Logger: slog.Default()}
	command := &cobra.Command{Use: "relay", Hidden: true}
	command.Flags().StringVar(&config.Listen, "listen", "", "")
	command.Flags().StringVar(&config.Dir, "data", "", "")
	web, sync := command.Flags().String("http", "", ""), command.Flags().String("sync", "", "")
	command.RunE = func(command *cobra.Command, _ []string) error {
		config.SyncAlways = *sync == "always"
		if err := relay(command.Context(), config); err != nil {
			return err
		}
		return http.ListenAndServe(*web, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	}
	return command
}

func relay(ctx context.Context, config broker.Config) error {
	server, err := broker.Start(config)
	if err != nil {
		return err
	}
	conn, err := nats.Connect("", nats.InProcessServer(server))
	if err != nil {
		return err
	}
	log, err := journal.Open(ctx, conn, journal.Config{Batches: config.SyncAlways, Logger: config.Logger})
	if err != nil {
		return err
	}
	inputs, err := log.Stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "relay", FilterSubjects: []string{"task.created.*", "task.result.*"}})
	if err != nil {
		return err
	}
	batcher := journal.NewBatcher(log, patience)
	pass := func(msg *nats.Msg) error {
		session, isTask := strings.CutPrefix(msg.Subject, "task.created.")
		if !isTask {
			return msg.Ack()
		}
		go func() { // bounded by the consumer's limit on unacknowledged events
			record, _, _ := log.Delivered(msg)
			header := nats.Header{jetstream.MsgIDHeader: {strconv.FormatUint(record.Seq, 10)}}
			if _, err := batcher.Append(ctx, &nats.Msg{Subject: "task.ready." + session, Header: header, Data: msg.Data}); err == nil {
				_ = msg.Ack()
			}
		}()
		return nil
	}
	go func() { _ = log.Pull(ctx, inputs, journal.Puller{Prefetch: 512, Handle: pass}) }() // the driver notices if it stops
	return nil
}
