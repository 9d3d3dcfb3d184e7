; codegen_version 8

; nounwind "tune-cpu"="cortex-a76"
define void @hone_prepare(ptr %0, ptr %1, ptr %2) {
  ret void
}

; nounwind "tune-cpu"="cortex-a76"
define void @hone_run(ptr %0, ptr %1, ptr %2, i32 %3) {
  %5 = load ptr, ptr %0, align 8
  %6 = getelementptr i8, ptr %0, i64 8
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr i8, ptr %0, i64 16
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr i8, ptr %2, i64 192
  call void @compute.Y(ptr %5, ptr %7, ptr %9, ptr %2, ptr %10)
  ret void
}

; nounwind "tune-cpu"="cortex-a76"
define internal void @compute.Y(ptr noalias %X, ptr noalias %F, ptr noalias %Y, ptr noalias %Y.partial, ptr noalias %F.packed) {
  br label %1

1:                                                ; preds = %129, %0
  %2 = phi i64 [ 0, %0 ], [ %.lcssa18, %129 ]
  %3 = mul i64 %2, 12
  br label %4

4:                                                ; preds = %20, %1
  %5 = phi i64 [ 0, %1 ], [ %21, %20 ]
  %6 = mul i64 %5, 24
  %7 = add i64 %3, %6
  %8 = getelementptr float, ptr %F, i64 %7
  %9 = mul i64 %5, 12
  %10 = getelementptr float, ptr %F.packed, i64 %9
  br label %11

11:                                               ; preds = %11, %4
  %12 = phi ptr [ %8, %4 ], [ %15, %11 ]
  %13 = phi ptr [ %10, %4 ], [ %17, %11 ]
  %14 = phi i64 [ 0, %4 ], [ %18, %11 ]
  %15 = getelementptr i8, ptr %12, i64 16
  %16 = load <4 x float>, ptr %12, align 4
  %17 = getelementptr i8, ptr %13, i64 16
  store <4 x float> %16, ptr %13, align 4
  %18 = add nuw nsw i64 %14, 1
  %19 = icmp ne i64 %18, 3
  br i1 %19, label %11, label %20

20:                                               ; preds = %11
  %21 = add nuw nsw i64 %5, 1
  %22 = icmp ne i64 %21, 3
  br i1 %22, label %4, label %.preheader

.preheader:                                       ; preds = %20
  %23 = add i64 %2, 1
  %24 = icmp eq i64 %2, 0
  %25 = xor i1 %24, true
  %26 = icmp eq i64 %23, 2
  %27 = mul i64 %2, 3
  %28 = mul i64 %2, 3
  %29 = mul i64 %2, 3
  br label %30

30:                                               ; preds = %124, %.preheader
  %31 = phi i64 [ %125, %124 ], [ 0, %.preheader ]
  %32 = phi ptr [ %126, %124 ], [ %Y.partial, %.preheader ]
  %33 = phi ptr [ %127, %124 ], [ %Y, %.preheader ]
  %34 = mul i64 %31, -2
  %35 = mul i64 %31, 2
  %36 = mul i64 %31, 12
  %37 = add i64 %27, %36
  %38 = mul i64 %31, 12
  %39 = add i64 %28, %38
  %40 = mul i64 %31, 12
  %41 = add i64 %29, %40
  br label %42

42:                                               ; preds = %109, %30
  %43 = phi i64 [ 0, %30 ], [ %110, %109 ]
  %.07 = phi <4 x float> [ zeroinitializer, %30 ], [ %.411, %109 ]
  %.0 = phi <4 x float> [ zeroinitializer, %30 ], [ %.4, %109 ]
  %44 = mul i64 %43, -1
  %45 = add i64 %34, %44
  %46 = icmp sge i64 %45, -9
  br i1 %46, label %47, label %90

47:                                               ; preds = %42
  %48 = add i64 %35, %43
  %49 = icmp sge i64 %48, 1
  br i1 %49, label %50, label %72

50:                                               ; preds = %47
  %51 = mul i64 %43, 6
  %52 = add i64 %37, %51
  %53 = getelementptr float, ptr %X, i64 %52
  %54 = mul i64 %43, 12
  %55 = getelementptr float, ptr %F.packed, i64 %54
  br label %56

56:                                               ; preds = %56, %50
  %57 = phi i64 [ 0, %50 ], [ %60, %56 ]
  %.18 = phi <4 x float> [ %.07, %50 ], [ %68, %56 ]
  %58 = phi ptr [ %53, %50 ], [ %62, %56 ]
  %59 = phi ptr [ %55, %50 ], [ %65, %56 ]
  %.1 = phi <4 x float> [ %.0, %50 ], [ %71, %56 ]
  %60 = add nuw nsw i64 %57, 1
  %61 = icmp ne i64 %60, 3
  %62 = getelementptr i8, ptr %58, i64 4
  %63 = getelementptr float, ptr %58, i64 -6
  %64 = load float, ptr %63, align 4
  %.splatinsert = insertelement <4 x float> poison, float %64, i64 0
  %.splat = shufflevector <4 x float> %.splatinsert, <4 x float> poison, <4 x i32> zeroinitializer
  %65 = getelementptr i8, ptr %59, i64 16
  %66 = load <4 x float>, ptr %59, align 4
  %67 = fmul contract <4 x float> %.splat, %66
  %68 = fadd contract <4 x float> %.18, %67
  %69 = load float, ptr %58, align 4
  %.splatinsert1 = insertelement <4 x float> poison, float %69, i64 0
  %.splat2 = shufflevector <4 x float> %.splatinsert1, <4 x float> poison, <4 x i32> zeroinitializer
  %70 = fmul contract <4 x float> %.splat2, %66
  %71 = fadd contract <4 x float> %.1, %70
  br i1 %61, label %56, label %.loopexit

72:                                               ; preds = %47
  %73 = mul i64 %43, 6
  %74 = add i64 %41, %73
  %75 = getelementptr float, ptr %X, i64 %74
  %76 = mul i64 %43, 12
  %77 = getelementptr float, ptr %F.packed, i64 %76
  br label %78

78:                                               ; preds = %78, %72
  %79 = phi i64 [ 0, %72 ], [ %82, %78 ]
  %.2 = phi <4 x float> [ %.0, %72 ], [ %89, %78 ]
  %80 = phi ptr [ %75, %72 ], [ %84, %78 ]
  %81 = phi ptr [ %77, %72 ], [ %86, %78 ]
  %82 = add nuw nsw i64 %79, 1
  %83 = icmp ne i64 %82, 3
  %84 = getelementptr i8, ptr %80, i64 4
  %85 = load float, ptr %80, align 4
  %.splatinsert3 = insertelement <4 x float> poison, float %85, i64 0
  %.splat4 = shufflevector <4 x float> %.splatinsert3, <4 x float> poison, <4 x i32> zeroinitializer
  %86 = getelementptr i8, ptr %81, i64 16
  %87 = load <4 x float>, ptr %81, align 4
  %88 = fmul contract <4 x float> %.splat4, %87
  %89 = fadd contract <4 x float> %.2, %88
  br i1 %83, label %78, label %.loopexit13

90:                                               ; preds = %42
  %91 = mul i64 %43, 6
  %92 = add i64 %39, %91
  %93 = getelementptr float, ptr %X, i64 %92
  %94 = mul i64 %43, 12
  %95 = getelementptr float, ptr %F.packed, i64 %94
  br label %96

96:                                               ; preds = %96, %90
  %97 = phi i64 [ 0, %90 ], [ %100, %96 ]
  %.310 = phi <4 x float> [ %.07, %90 ], [ %108, %96 ]
  %98 = phi ptr [ %93, %90 ], [ %102, %96 ]
  %99 = phi ptr [ %95, %90 ], [ %105, %96 ]
  %100 = add nuw nsw i64 %97, 1
  %101 = icmp ne i64 %100, 3
  %102 = getelementptr i8, ptr %98, i64 4
  %103 = getelementptr float, ptr %98, i64 -6
  %104 = load float, ptr %103, align 4
  %.splatinsert5 = insertelement <4 x float> poison, float %104, i64 0
  %.splat6 = shufflevector <4 x float> %.splatinsert5, <4 x float> poison, <4 x i32> zeroinitializer
  %105 = getelementptr i8, ptr %99, i64 16
  %106 = load <4 x float>, ptr %99, align 4
  %107 = fmul contract <4 x float> %.splat6, %106
  %108 = fadd contract <4 x float> %.310, %107
  br i1 %101, label %96, label %.loopexit14

.loopexit:                                        ; preds = %56
  %.lcssa17 = phi <4 x float> [ %68, %56 ]
  %.lcssa16 = phi <4 x float> [ %71, %56 ]
  br label %109

.loopexit13:                                      ; preds = %78
  %.lcssa15 = phi <4 x float> [ %89, %78 ]
  br label %109

.loopexit14:                                      ; preds = %96
  %.lcssa = phi <4 x float> [ %108, %96 ]
  br label %109

109:                                              ; preds = %.loopexit14, %.loopexit13, %.loopexit
  %.411 = phi <4 x float> [ %.lcssa17, %.loopexit ], [ %.07, %.loopexit13 ], [ %.lcssa, %.loopexit14 ]
  %.4 = phi <4 x float> [ %.lcssa16, %.loopexit ], [ %.lcssa15, %.loopexit13 ], [ %.0, %.loopexit14 ]
  %110 = add nuw nsw i64 %43, 1
  %111 = icmp ne i64 %110, 3
  br i1 %111, label %42, label %112

112:                                              ; preds = %109
  %.411.lcssa = phi <4 x float> [ %.411, %109 ]
  %.4.lcssa = phi <4 x float> [ %.4, %109 ]
  br i1 %25, label %113, label %119

113:                                              ; preds = %112
  %114 = load <4 x float>, ptr %32, align 4
  %115 = fadd contract <4 x float> %.411.lcssa, %114
  %116 = getelementptr float, ptr %32, i64 4
  %117 = load <4 x float>, ptr %116, align 4
  %118 = fadd contract <4 x float> %.4.lcssa, %117
  br label %119

119:                                              ; preds = %113, %112
  %.512 = phi <4 x float> [ %115, %113 ], [ %.411.lcssa, %112 ]
  %.5 = phi <4 x float> [ %118, %113 ], [ %.4.lcssa, %112 ]
  br i1 %26, label %120, label %122

120:                                              ; preds = %119
  store <4 x float> %.512, ptr %33, align 4
  %121 = getelementptr float, ptr %33, i64 4
  store <4 x float> %.5, ptr %121, align 4
  br label %124

122:                                              ; preds = %119
  store <4 x float> %.512, ptr %32, align 4
  %123 = getelementptr float, ptr %32, i64 4
  store <4 x float> %.5, ptr %123, align 4
  br label %124

124:                                              ; preds = %122, %120
  %125 = add nuw nsw i64 %31, 1
  %126 = getelementptr i8, ptr %32, i64 32
  %127 = getelementptr i8, ptr %33, i64 32
  %128 = icmp ne i64 %125, 5
  br i1 %128, label %30, label %129

129:                                              ; preds = %124
  %.lcssa18 = phi i64 [ %23, %124 ]
  %130 = icmp ne i64 %.lcssa18, 2
  br i1 %130, label %1, label %131

131:                                              ; preds = %129
  ret void
}
