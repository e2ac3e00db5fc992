#include "textflag.h"

// Every kernel reads values from SI, writes to DI, and has CX values left, a multiple of 8.

#define WIDEN(loop, LOAD, width) \
loop: \
	LOAD    (SI), Y0; \
	LOAD    (4*width)(SI), Y1; \
	VPADDQ  Y2, Y0, Y0; \
	VPADDQ  Y2, Y1, Y1; \
	VMOVDQU Y0, (DI); \
	VMOVDQU Y1, 32(DI); \
	ADDQ    $(8*width), SI; \
	ADDQ    $64, DI; \
	SUBQ    $8, CX; \
	JNZ     loop; \
	VZEROUPPER; \
	RET

TEXT ·widen(SB), NOSPLIT, $0-40
	MOVQ         out+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         n+16(FP), CX
	VPBROADCASTQ base+32(FP), Y2
	CMPQ         width+24(FP), $2
	JEQ          words
	JGT          doubles
	WIDEN(bytes, VPMOVZXBQ, 1)
	WIDEN(words, VPMOVZXWQ, 2)
	WIDEN(doubles, VPMOVZXDQ, 4)

#define SPREAD(from, to) \
	VMOVQ        from, X0; \
	VPBROADCASTD X0, to

// SELECT runs TEST on 8 values in Y0, which leaves each verdict in its sign bit,
// and appends the rows that pass. Y4 is the first row, Y5 is 8, and AX counts.
#define SELECT(loop, LOAD, width, TEST) \
loop: \
	LOAD      (SI), Y0; \
	TEST; \
	VMOVMSKPS Y0, BX; \
	VPMOVZXBD (R8)(BX*8), Y0; \
	VPADDD    Y4, Y0, Y0; \
	VMOVDQU   Y0, (DI)(AX*4); \
	POPCNTL   BX, BX; \
	ADDQ      BX, AX; \
	VPADDD    Y5, Y4, Y4; \
	ADDQ      $(8*width), SI; \
	SUBQ      $8, CX; \
	JNZ       loop; \
	JMP       done

// SELECT_ANY takes the first row in AX and the width in DX.
#define SELECT_ANY(TEST) \
	SPREAD(AX, Y4); \
	MOVQ $8, AX; \
	SPREAD(AX, Y5); \
	LEAQ ·setBits(SB), R8; \
	XORL AX, AX; \
	CMPQ DX, $2; \
	JEQ  words; \
	JGT  doubles; \
	SELECT(bytes, VPMOVZXBD, 1, TEST); \
	SELECT(words, VPMOVZXWD, 2, TEST); \
	SELECT(doubles, VMOVDQU, 4, TEST); \
done: \
	VZEROUPPER

// Y2 is low and Y3 is span.
#define IN_SPAN \
	VPSUBD   Y2, Y0, Y0; \
	VPMINUD  Y3, Y0, Y1; \
	VPCMPEQD Y1, Y0, Y0

TEXT ·between(SB), NOSPLIT, $0-64
	MOVQ out+0(FP), DI
	MOVQ values+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ low+40(FP), AX
	SPREAD(AX, Y2)
	MOVQ span+48(FP), AX
	SPREAD(AX, Y3)
	MOVQ first+32(FP), AX
	SELECT_ANY(IN_SPAN)
	MOVQ AX, ret+56(FP)
	RET

// Y2 is the shift, Y3 the last bit, Y6 is 31, and R9 the set.
#define IN_SET \
	VPADDD     Y2, Y0, Y0; \
	VPMINUD    Y3, Y0, Y0; \
	VPSRLD     $5, Y0, Y1; \
	VPCMPEQD   Y7, Y7, Y7; \
	VPXOR      Y8, Y8, Y8; \
	VPGATHERDD Y7, (R9)(Y1*4), Y8; \
	VPANDN     Y6, Y0, Y0; \
	VPSLLVD    Y0, Y8, Y0

TEXT ·within(SB), NOSPLIT, $0-72
	MOVQ out+0(FP), DI
	MOVQ values+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ width+24(FP), DX
	MOVQ words+48(FP), R9
	MOVQ shift+40(FP), AX
	SPREAD(AX, Y2)
	MOVQ lastBit+56(FP), AX
	SPREAD(AX, Y3)
	MOVQ $31, AX
	SPREAD(AX, Y6)
	MOVQ first+32(FP), AX
	SELECT_ANY(IN_SET)
	MOVQ AX, ret+64(FP)
	RET

#define EXTEND(values, lows, highs) \
	VPCMPGTQ  values, lows, Y6; \
	VPCMPGTQ  highs, values, Y7; \
	VBLENDVPD Y6, values, lows, lows; \
	VBLENDVPD Y7, values, highs, highs

TEXT ·minMax(SB), NOSPLIT, $0-24
	MOVQ    values+0(FP), SI
	MOVQ    n+8(FP), CX
	MOVQ    ends+16(FP), DI
	VMOVDQU (SI), Y0
	VMOVDQU Y0, Y1
	VMOVDQU Y0, Y2
	VMOVDQU Y0, Y3

loop:
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	EXTEND(Y4, Y0, Y1)
	EXTEND(Y5, Y2, Y3)
	ADDQ    $64, SI
	SUBQ    $8, CX
	JNZ     loop
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VZEROUPPER
	RET
