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

#define PICK_ONE(at, ONE, width, STORE, size) \
	MOVL  (4*at)(R8), AX; \
	ONE   (SI)(AX*width), AX; \
	ADDQ  R9, AX; \
	STORE AX, (size*at)(DI)

// PICK reads the 8 rows listed at R8, with one vector load if they are adjacent. R9 and Y2 are the base.
#define PICK(loop, apart, next, ONE, width, STORE, size, RUN) \
loop: \
	MOVL (R8), AX; \
	LEAL 7(AX), BX; \
	CMPL BX, 28(R8); \
	JNE  apart; \
	RUN; \
	JMP  next; \
apart: \
	PICK_ONE(0, ONE, width, STORE, size); \
	PICK_ONE(1, ONE, width, STORE, size); \
	PICK_ONE(2, ONE, width, STORE, size); \
	PICK_ONE(3, ONE, width, STORE, size); \
	PICK_ONE(4, ONE, width, STORE, size); \
	PICK_ONE(5, ONE, width, STORE, size); \
	PICK_ONE(6, ONE, width, STORE, size); \
	PICK_ONE(7, ONE, width, STORE, size); \
next: \
	ADDQ $32, R8; \
	ADDQ $(8*size), DI; \
	SUBQ $8, CX; \
	JNZ  loop; \
	VZEROUPPER; \
	RET

#define RUN64(LOAD, width) \
	LOAD    (SI)(AX*width), Y0; \
	LOAD    (4*width)(SI)(AX*width), Y1; \
	VPADDQ  Y2, Y0, Y0; \
	VPADDQ  Y2, Y1, Y1; \
	VMOVDQU Y0, (DI); \
	VMOVDQU Y1, 32(DI)

#define RUN32(LOAD, width) \
	LOAD    (SI)(AX*width), Y0; \
	VPADDD  Y2, Y0, Y0; \
	VMOVDQU Y0, (DI)

TEXT ·pick(SB), NOSPLIT, $0-56
	MOVQ         out+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         rows+16(FP), R8
	MOVQ         n+24(FP), CX
	MOVQ         base+48(FP), R9
	VPBROADCASTQ base+48(FP), Y2
	CMPQ         size+40(FP), $4
	JEQ          codes
	CMPQ         width+32(FP), $2
	JEQ          words
	JGT          doubles
	PICK(bytes, a1, n1, MOVBLZX, 1, MOVQ, 8, RUN64(VPMOVZXBQ, 1))
	PICK(words, a2, n2, MOVWLZX, 2, MOVQ, 8, RUN64(VPMOVZXWQ, 2))
	PICK(doubles, a4, n4, MOVL, 4, MOVQ, 8, RUN64(VPMOVZXDQ, 4))

codes:
	VPBROADCASTD X2, Y2
	CMPQ         width+32(FP), $2
	JEQ          wordCodes
	JGT          doubleCodes
	PICK(byteCodes, b1, m1, MOVBLZX, 1, MOVL, 4, RUN32(VPMOVZXBD, 1))
	PICK(wordCodes, b2, m2, MOVWLZX, 2, MOVL, 4, RUN32(VPMOVZXWD, 2))
	PICK(doubleCodes, b4, m4, MOVL, 4, MOVL, 4, RUN32(VMOVDQU, 4))

#define ADD_IF(id, sum) \
	VPCMPEQQ Y0, id, Y2; \
	VPAND    Y1, Y2, Y2; \
	VPADDQ   Y2, sum, sum

TEXT ·sumFour(SB), NOSPLIT, $0-40
	MOVQ         sums+0(FP), DI
	MOVQ         values+8(FP), SI
	MOVQ         groups+16(FP), R8
	MOVQ         n+24(FP), CX
	VPBROADCASTQ first+32(FP), Y4
	VPCMPEQQ     Y0, Y0, Y0
	VPSUBQ       Y0, Y4, Y5
	VPSUBQ       Y0, Y5, Y6
	VPSUBQ       Y0, Y6, Y7
	VPXOR        Y8, Y8, Y8
	VPXOR        Y9, Y9, Y9
	VPXOR        Y10, Y10, Y10
	VPXOR        Y11, Y11, Y11

loop:
	VPMOVZXDQ (R8), Y0
	VMOVDQU   (SI), Y1
	ADD_IF(Y4, Y8)
	ADD_IF(Y5, Y9)
	ADD_IF(Y6, Y10)
	ADD_IF(Y7, Y11)
	ADDQ      $16, R8
	ADDQ      $32, SI
	SUBQ      $4, CX
	JNZ       loop
	VMOVDQU   Y8, (DI)
	VMOVDQU   Y9, 32(DI)
	VMOVDQU   Y10, 64(DI)
	VMOVDQU   Y11, 96(DI)
	VZEROUPPER
	RET

// seek takes CX as a multiple of 32.
TEXT ·seek(SB), NOSPLIT, $0-40
	MOVQ         text+0(FP), SI
	MOVQ         n+8(FP), CX
	MOVQ         word+16(FP), R8
	MOVQ         last+24(FP), R9
	MOVQ         R9, R10
	SHRQ         $1, R10
	VPBROADCASTB (R8), Y2
	VPBROADCASTB (R8)(R9*1), Y3
	VPBROADCASTB (R8)(R10*1), Y4
	XORL         AX, AX

loop:
	VPCMPEQB  (SI), Y2, Y0
	VPCMPEQB  (SI)(R9*1), Y3, Y1
	VPCMPEQB  (SI)(R10*1), Y4, Y5
	VPAND     Y1, Y0, Y0
	VPAND     Y5, Y0, Y0
	VPMOVMSKB Y0, BX
	TESTL     BX, BX
	JNZ       found
	ADDQ      $32, SI
	ADDQ      $32, AX
	CMPQ      AX, CX
	JLT       loop
	JMP       done

found:
	BSFL BX, BX
	ADDQ BX, AX

done:
	MOVQ AX, ret+32(FP)
	VZEROUPPER
	RET
