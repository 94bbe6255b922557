#include "textflag.h"

// Both products keep a tile of 6 rows and 16 columns in Y0 to Y11, two registers a row. SI points at the first three
// rows of the left side and R8 at the other three, which are BX bytes apart.

#define EACH_SUM(do) \
	do(Y0, 0); do(Y1, 32); do(Y2, 64); do(Y3, 96); do(Y4, 128); do(Y5, 160); \
	do(Y6, 192); do(Y7, 224); do(Y8, 256); do(Y9, 288); do(Y10, 320); do(Y11, 352)

#define EACH_ROW(do, at) \
	do(at(SI), Y0, Y1); do(at(SI)(BX*1), Y2, Y3); do(at(SI)(BX*2), Y4, Y5); \
	do(at(R8), Y6, Y7); do(at(R8)(BX*1), Y8, Y9); do(at(R8)(BX*2), Y10, Y11)

#define CLEAR(sum, at) VPXOR sum, sum, sum

// STORE writes a row of the tile at DI, and moves that on by DX bytes.
#define STORE(unused, left, right) \
	VMOVUPS left, (DI); \
	VMOVUPS right, 32(DI); \
	ADDQ    DX, DI

// ADD_BYTES adds the products of four inputs and the weights in Y12 and Y13. The sums may wrap around on the way.
#define ADD_BYTES(inputs, left, right) \
	VPBROADCASTD inputs, Y14; \
	VPMADDUBSW   Y12, Y14, Y15; \
	VPADDW       Y15, left, left; \
	VPMADDUBSW   Y13, Y14, Y14; \
	VPADDW       Y14, right, right

#define LINE(at, weights) \
	VMOVDQU (weights)(R9), Y12; \
	VMOVDQU (weights+32)(R9), Y13; \
	EACH_ROW(ADD_BYTES, at)

#define START(unused, left, right) \
	VMOVDQA Y12, left; \
	VMOVDQA Y13, right

#define CLEAR_TOTAL(sum, at) VMOVDQA Y15, at(R10)

// WIDEN adds a block's 16-bit sums to the 32-bit totals at R10. Y15 holds ones.
#define WIDEN(sum, at) \
	VPMADDWD Y15, sum, sum; \
	VPADDD   at(R10), sum, sum; \
	VMOVDQA  sum, at(R10)

// SCALE multiplies a row by its step, at AX, and by the columns' steps, and adds their bias.
#define SCALE(unused, left, right) \
	VBROADCASTSS (AX), Y14; \
	ADDQ         $4, AX; \
	VCVTDQ2PS    left, left; \
	VCVTDQ2PS    right, right; \
	VMULPS       Y14, left, left; \
	VMULPS       Y14, right, right; \
	VFMADD213PS  (CX), Y12, left; \
	VFMADD213PS  32(CX), Y13, right

// func applyAVX2(out *float32, stride int, in *int8, inputs int, weights *int8, inSteps *[6]float32, steps, bias *[16]float32)
TEXT ·applyAVX2(SB), NOSPLIT, $416-64
	MOVQ  in+16(FP), SI
	MOVQ  inputs+24(FP), BX
	MOVQ  weights+32(FP), R9
	LEAQ  (SI)(BX*2), R8
	ADDQ  BX, R8
	LEAQ  (SI)(BX*1), R11 // the end of the first row
	LEAQ  31(SP), R10
	ANDQ  $-32, R10
	VPXOR Y15, Y15, Y15
	EACH_SUM(CLEAR_TOTAL)

block:
	VMOVDQU (R9), Y12
	VMOVDQU 32(R9), Y13
	EACH_ROW(START, 0)
	ADDQ    $64, R9
	MOVQ    $4, CX
	PCALIGN $32

lines:
	LINE(0, 0)
	LINE(4, 64)
	LINE(8, 128)
	LINE(12, 192)
	ADDQ $16, SI
	ADDQ $16, R8
	ADDQ $256, R9
	DECQ CX
	JNZ  lines

	VPCMPEQW Y15, Y15, Y15
	VPSRLW   $15, Y15, Y15
	EACH_SUM(WIDEN)
	CMPQ     SI, R11
	JB       block

	MOVQ    steps+48(FP), AX
	VMOVUPS (AX), Y12
	VMOVUPS 32(AX), Y13
	MOVQ    inSteps+40(FP), AX
	MOVQ    bias+56(FP), CX
	EACH_ROW(SCALE, 0)
	MOVQ    out+0(FP), DI
	MOVQ    stride+8(FP), DX
	SHLQ    $2, DX
	EACH_ROW(STORE, 0)
	VZEROUPPER
	RET

#define ADD_FLOATS(factor, left, right) \
	VBROADCASTSS factor, Y14; \
	VFMADD231PS  Y12, Y14, left; \
	VFMADD231PS  Y13, Y14, right

// func multiplyAVX2(out *float32, outStride int, tile *float32, tileStride int, by *float32, byStride, depth int)
TEXT ·multiplyAVX2(SB), NOSPLIT, $0-56
	MOVQ tile+16(FP), SI
	MOVQ tileStride+24(FP), BX
	SHLQ $2, BX
	LEAQ (SI)(BX*2), R8
	ADDQ BX, R8
	MOVQ by+32(FP), R9
	MOVQ byStride+40(FP), R10
	MOVQ depth+48(FP), CX
	EACH_SUM(CLEAR)
	PCALIGN $32

next:
	VMOVUPS (R9), Y12
	VMOVUPS 32(R9), Y13
	EACH_ROW(ADD_FLOATS, 0)
	ADDQ    $4, SI
	ADDQ    $4, R8
	LEAQ    (R9)(R10*4), R9
	DECQ    CX
	JNZ     next

	MOVQ out+0(FP), DI
	MOVQ outStride+8(FP), DX
	SHLQ $2, DX
	EACH_ROW(STORE, 0)
	VZEROUPPER
	RET

// REDUCE combines the eight numbers of a register, whose lower half is x, into the first. It overwrites X1.
#define REDUCE(op, y, x) \
	VEXTRACTF128 $1, y, X1; \
	op           X1, x, x; \
	VPERMILPS    $0x4e, x, X1; \
	op           X1, x, x; \
	VPERMILPS    $0xb1, x, X1; \
	op           X1, x, x

// SUM_AND_DIFFERENCE leaves a+b in sum, and a-b in b.
#define SUM_AND_DIFFERENCE(a, b, sum) \
	VADDPS b, a, sum; \
	VSUBPS b, a, b

// EACH_PART goes through eight parts that are BX bytes apart. CX, DX and AX hold three, five and seven times that.
#define EACH_PART(do, base, a, b, c, d, e, f, g, h) \
	do((base), a); do((base)(BX*1), b); do((base)(BX*2), c); do((base)(CX*1), d); \
	do((base)(BX*4), e); do((base)(DX*1), f); do((base)(CX*2), g); do((base)(AX*1), h)

#define READ(from, to) VMOVUPS from, to
#define WRITE(to, from) VMOVUPS from, to

// func spreadAVX2(out, row []float32)
TEXT ·spreadAVX2(SB), NOSPLIT, $0-48
	MOVQ out_base+0(FP), DI
	MOVQ row_base+24(FP), SI
	MOVQ row_len+32(FP), BX
	SHRQ $1, BX
	LEAQ (BX)(BX*2), CX
	LEAQ (BX)(BX*4), DX
	LEAQ (CX)(BX*4), AX
	LEAQ (SI)(BX*1), R8

next:
	EACH_PART(READ, SI, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7)
	SUM_AND_DIFFERENCE(Y0, Y4, Y8)
	SUM_AND_DIFFERENCE(Y1, Y5, Y9)
	SUM_AND_DIFFERENCE(Y2, Y6, Y10)
	SUM_AND_DIFFERENCE(Y3, Y7, Y11)
	SUM_AND_DIFFERENCE(Y8, Y10, Y0)
	SUM_AND_DIFFERENCE(Y9, Y11, Y1)
	SUM_AND_DIFFERENCE(Y4, Y6, Y2)
	SUM_AND_DIFFERENCE(Y5, Y7, Y3)
	SUM_AND_DIFFERENCE(Y0, Y1, Y12)
	SUM_AND_DIFFERENCE(Y10, Y11, Y13)
	SUM_AND_DIFFERENCE(Y2, Y3, Y14)
	SUM_AND_DIFFERENCE(Y6, Y7, Y15)
	EACH_PART(WRITE, DI, Y12, Y1, Y13, Y11, Y14, Y3, Y15, Y7)
	ADDQ $32, SI
	ADDQ $32, DI
	CMPQ SI, R8
	JB   next
	VZEROUPPER
	RET

// MEASURE adds eight squares to a sum, and keeps the largest.
#define MEASURE(at, sum, largest) \
	VMOVUPS at(SI), Y0; \
	VMULPS  Y0, Y0, Y0; \
	VADDPS  Y0, sum, sum; \
	VMAXPS  Y0, largest, largest

// func measureAVX2(row []float32) (magnitude, squares float32)
TEXT ·measureAVX2(SB), NOSPLIT, $0-32
	MOVQ  row_base+0(FP), SI
	MOVQ  row_len+8(FP), CX
	VPXOR Y4, Y4, Y4
	VPXOR Y5, Y5, Y5
	VPXOR X6, X6, X6

block:
	VPXOR Y2, Y2, Y2
	VPXOR Y3, Y3, Y3
	MEASURE(0, Y2, Y4)
	MEASURE(32, Y3, Y5)
	MEASURE(64, Y2, Y4)
	MEASURE(96, Y3, Y5)
	MEASURE(128, Y2, Y4)
	MEASURE(160, Y3, Y5)
	MEASURE(192, Y2, Y4)
	MEASURE(224, Y3, Y5)
	VADDPS       Y3, Y2, Y2
	VEXTRACTF128 $1, Y2, X3
	VADDPS       X3, X2, X2
	VPERMILPS    $0xb1, X2, X3
	VADDPS       X3, X2, X2    // each group's sum, twice
	VMAXPS       X2, X6, X6
	ADDQ         $256, SI
	SUBQ         $64, CX
	JG           block

	VMAXPS  Y5, Y4, Y4
	REDUCE(VMAXPS, Y4, X4)
	VSQRTSS X4, X4, X4
	VMOVSS  X4, magnitude+24(FP)
	REDUCE(VMAXPS, Y6, X6)
	VMOVSS  X6, squares+28(FP)
	VZEROUPPER
	RET

#define ROUND(at, to) \
	VMULPS    at(SI), Y15, to; \
	VCVTPS2DQ to, to

// func roundAVX2(out []int8, row []float32, factor float32)
TEXT ·roundAVX2(SB), NOSPLIT, $0-52
	MOVQ         out_base+0(FP), DI
	MOVQ         row_base+24(FP), SI
	MOVQ         row_len+32(FP), CX
	VBROADCASTSS factor+48(FP), Y15
	MOVQ         $0x0703060205010400, AX // undoes the order in which packing leaves each four bytes
	VMOVQ        AX, X14
	VPMOVZXBD    X14, Y14
	MOVQ         $0x80, AX
	VMOVQ        AX, X13
	VPBROADCASTB X13, Y13

next:
	ROUND(0, Y0)
	ROUND(32, Y1)
	ROUND(64, Y2)
	ROUND(96, Y3)
	VPACKSSDW Y1, Y0, Y0
	VPACKSSDW Y3, Y2, Y2
	VPACKSSWB Y2, Y0, Y0
	VPERMD    Y0, Y14, Y0
	VPXOR     Y13, Y0, Y0
	VMOVDQU   Y0, (DI)
	ADDQ      $128, SI
	ADDQ      $32, DI
	SUBQ      $32, CX
	JG        next
	VZEROUPPER
	RET

#define LOG2E Y11
#define LEAST Y10
#define MOST Y9
#define ROUNDER Y8
#define CONSTANT(index, to) VBROADCASTSS ·floatConstants+(4*index)(SB), to

#define LOAD_CONSTANTS \
	CONSTANT(0, Y15); CONSTANT(1, Y14); CONSTANT(2, Y13); CONSTANT(3, Y12); \
	CONSTANT(4, LOG2E); CONSTANT(5, LEAST); CONSTANT(6, MOST); CONSTANT(7, ROUNDER)

// POWER writes 2 to the power of Y0 to Y2: a polynomial of the fraction, with the whole part added to its exponent.
#define POWER \
	VMAXPS      Y0, LEAST, Y0; \
	VADDPS      ROUNDER, Y0, Y1; \
	VSUBPS      ROUNDER, Y1, Y2; \
	VSUBPS      Y2, Y0, Y0; \
	VPSLLD      $23, Y1, Y1; \
	VMOVAPS     Y12, Y2; \
	VFMADD213PS Y13, Y0, Y2; \
	VFMADD213PS Y14, Y0, Y2; \
	VFMADD213PS Y15, Y0, Y2; \
	VPADDD      Y1, Y2, Y2

// func exponentiateAVX2(row []float32) (sum float32)
TEXT ·exponentiateAVX2(SB), NOSPLIT, $0-28
	MOVQ    row_base+0(FP), SI
	MOVQ    row_len+8(FP), CX
	LOAD_CONSTANTS
	VMOVUPS (SI), Y4
	XORQ    AX, AX

largest:
	VMAXPS (SI)(AX*4), Y4, Y4
	ADDQ   $8, AX
	CMPQ   AX, CX
	JL     largest

	REDUCE(VMAXPS, Y4, X4)
	VBROADCASTSS X4, Y4
	VPXOR        Y5, Y5, Y5

next:
	VMOVUPS (SI), Y0
	VSUBPS  Y4, Y0, Y0
	VMULPS  LOG2E, Y0, Y0
	POWER
	VMOVUPS Y2, (SI)
	VADDPS  Y2, Y5, Y5
	ADDQ    $32, SI
	SUBQ    $8, CX
	JG      next

	REDUCE(VADDPS, Y5, X5)
	VMOVSS X5, sum+24(FP)
	VZEROUPPER
	RET

// func geluAVX2(row []float32)
TEXT ·geluAVX2(SB), NOSPLIT, $0-24
	MOVQ row_base+0(FP), SI
	MOVQ row_len+8(FP), CX
	LOAD_CONSTANTS
	CONSTANT(8, Y7)
	CONSTANT(9, Y6)
	CONSTANT(10, Y5)

next:
	VMOVUPS     (SI), Y3
	VMULPS      Y3, Y3, Y0
	VFMADD213PS Y7, Y6, Y0
	VMULPS      Y3, Y0, Y0
	VMINPS      Y0, MOST, Y0
	POWER
	VADDPS      Y5, Y2, Y2
	VDIVPS      Y2, Y3, Y3
	VMOVUPS     Y3, (SI)
	ADDQ        $32, SI
	SUBQ        $8, CX
	JG          next
	VZEROUPPER
	RET
