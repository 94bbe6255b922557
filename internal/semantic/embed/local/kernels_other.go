//go:build !amd64

package local

func fastestKernels(settings) kernels { return portable{} }
