package pipeline

import "github.com/taskbrief/taskbrief/internal/semantic/vectorcache"

// openVectorCache makes no request. A worker without an embedder needs the cache too, to erase what others put there.
func (w *Worker) openVectorCache() (err error) {
	config := vectorcache.Config{Namespace: w.ns, Replicas: w.config.Replicas, Logger: w.logger}
	engine := w.config.Index.Semantic
	if engine != nil {
		config.MaxBytes = engine.CacheBytes()
	}
	if w.vectorCache, err = vectorcache.New(w.conn, config); err == nil && config.MaxBytes > 0 {
		engine.UseCache(w.vectorCache)
	}
	return err
}
