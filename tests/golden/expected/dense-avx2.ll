; codegen_version 8

; nounwind "prefer-vector-width"="256" "target-cpu"="x86-64-v3" "tune-cpu"="znver3"
define void @hone_prepare(ptr %0, ptr %1, ptr %2) {
  %4 = getelementptr i8, ptr %0, i64 16
  %5 = load ptr, ptr %4, align 8
  %6 = call ptr @memcpy(ptr %1, ptr %5, i64 80)
  %7 = getelementptr i8, ptr %0, i64 8
  %8 = load ptr, ptr %7, align 8
  %9 = getelementptr i8, ptr %1, i64 128
  call void @compute.W.packed(ptr %8, ptr %9)
  ret void
}

; nounwind "prefer-vector-width"="256" "target-cpu"="x86-64-v3" "tune-cpu"="znver3"
define internal void @compute.W.packed(ptr noalias %W, ptr noalias %W.packed) {
  br label %1

1:                                                ; preds = %25, %0
  %2 = phi i64 [ 0, %0 ], [ %26, %25 ]
  %3 = mul i64 %2, 20
  %4 = getelementptr float, ptr %W, i64 %3
  %5 = mul i64 %2, 16
  %6 = getelementptr float, ptr %W.packed, i64 %5
  br label %7

7:                                                ; preds = %20, %1
  %8 = phi i64 [ 0, %1 ], [ %21, %20 ]
  %9 = phi ptr [ %4, %1 ], [ %22, %20 ]
  %10 = phi ptr [ %6, %1 ], [ %23, %20 ]
  %11 = mul i64 %8, -16
  %12 = icmp sge i64 %11, -4
  br i1 %12, label %13, label %18

13:                                               ; preds = %7
  %14 = load <8 x float>, ptr %9, align 4
  store <8 x float> %14, ptr %10, align 4
  %15 = getelementptr float, ptr %9, i64 8
  %16 = load <8 x float>, ptr %15, align 4
  %17 = getelementptr float, ptr %10, i64 8
  store <8 x float> %16, ptr %17, align 4
  br label %20

18:                                               ; preds = %7
  %19 = load <4 x float>, ptr %9, align 4
  store <4 x float> %19, ptr %10, align 4
  br label %20

20:                                               ; preds = %18, %13
  %21 = add nuw nsw i64 %8, 1
  %22 = getelementptr i8, ptr %9, i64 64
  %23 = getelementptr i8, ptr %10, i64 2560
  %24 = icmp ne i64 %21, 2
  br i1 %24, label %7, label %25

25:                                               ; preds = %20
  %26 = add nuw nsw i64 %2, 1
  %27 = icmp ne i64 %26, 40
  br i1 %27, label %1, label %28

28:                                               ; preds = %25
  ret void
}

; nounwind "prefer-vector-width"="256" "target-cpu"="x86-64-v3" "tune-cpu"="znver3"
define void @hone_run(ptr %0, ptr %1, ptr %2, i32 %3) {
  %5 = alloca [4 x i64], align 8
  store ptr %0, ptr %5, align 8
  %6 = getelementptr i8, ptr %5, i64 8
  store ptr %1, ptr %6, align 8
  %7 = getelementptr i8, ptr %5, i64 16
  store ptr %2, ptr %7, align 8
  %8 = getelementptr i8, ptr %5, i64 24
  store i64 0, ptr %8, align 8
  call void @hone_parallel(ptr @share, ptr %5, i32 %3)
  ret void
}

; nounwind "prefer-vector-width"="256" "target-cpu"="x86-64-v3" "tune-cpu"="znver3"
define internal void @share(ptr %0, i32 %1, i32 %2) {
  %4 = zext i32 %1 to i64
  %5 = zext i32 %2 to i64
  %6 = getelementptr i8, ptr %0, i64 24
  %7 = mul i64 %5, 2
  %8 = load ptr, ptr %0, align 8
  %9 = getelementptr i8, ptr %0, i64 8
  %10 = load ptr, ptr %9, align 8
  %11 = getelementptr i8, ptr %8, i64 24
  %12 = getelementptr i8, ptr %10, i64 128
  %13 = getelementptr i8, ptr %0, i64 16
  br label %14

14:                                               ; preds = %26, %3
  %15 = phi i64 [ %4, %3 ], [ %28, %26 ]
  %16 = mul i64 %15, 2
  %17 = udiv i64 %16, %7
  %18 = add i64 %15, 1
  %19 = mul i64 %18, 2
  %20 = udiv i64 %19, %7
  %21 = icmp slt i64 %17, %20
  br i1 %21, label %23, label %26

22:                                               ; preds = %26
  ret void

23:                                               ; preds = %14
  %24 = load ptr, ptr %8, align 8
  %25 = load ptr, ptr %11, align 8
  call void @compute.Y(ptr %24, ptr %10, ptr %25, ptr %12, i64 %17, i64 %20)
  br label %26

26:                                               ; preds = %23, %14
  %27 = atomicrmw add ptr %6, i64 1 monotonic, align 8
  %28 = add i64 %5, %27
  %29 = icmp slt i64 %28, %7
  br i1 %29, label %14, label %22
}

; nounwind "prefer-vector-width"="256" "target-cpu"="x86-64-v3" "tune-cpu"="znver3"
define internal void @compute.Y(ptr noalias %X, ptr noalias %B, ptr noalias %Y, ptr noalias %W.packed, i64 %0, i64 %1) {
  %3 = call i64 @llvm.smin.i64(i64 2, i64 %1)
  %4 = icmp slt i64 %0, %3
  br i1 %4, label %.preheader, label %205

.preheader:                                       ; preds = %2
  br label %5

5:                                                ; preds = %202, %.preheader
  %6 = phi i64 [ %203, %202 ], [ %0, %.preheader ]
  %7 = mul i64 %6, -8
  %8 = mul i64 %6, 320
  %9 = mul i64 %6, 160
  %10 = mul i64 %6, 320
  %11 = mul i64 %6, 320
  %12 = mul i64 %6, 320
  %13 = mul i64 %6, -4
  %14 = add i64 %13, 7
  %15 = call i64 @llvm.smin.i64(i64 %14, i64 4)
  br label %16

16:                                               ; preds = %199, %5
  %17 = phi i64 [ 0, %5 ], [ %200, %199 ]
  %18 = mul i64 %17, -16
  %19 = icmp sge i64 %18, -4
  %20 = mul i64 %17, 640
  %21 = getelementptr float, ptr %W.packed, i64 %20
  %22 = mul i64 %17, 16
  %23 = getelementptr float, ptr %B, i64 %22
  %24 = add i64 %9, %22
  %25 = getelementptr float, ptr %Y, i64 %24
  %26 = getelementptr float, ptr %23, i64 8
  %27 = mul i64 %17, 640
  %28 = getelementptr float, ptr %W.packed, i64 %27
  %29 = getelementptr float, ptr %B, i64 %22
  %30 = mul i64 %17, -16
  %31 = icmp sge i64 %30, -4
  %32 = mul i64 %17, 640
  %33 = getelementptr float, ptr %W.packed, i64 %32
  %34 = getelementptr float, ptr %B, i64 %22
  %35 = getelementptr float, ptr %34, i64 8
  %36 = mul i64 %17, 640
  %37 = getelementptr float, ptr %W.packed, i64 %36
  %38 = getelementptr float, ptr %B, i64 %22
  br label %39

39:                                               ; preds = %195, %16
  %40 = phi i64 [ 0, %16 ], [ %196, %195 ]
  %41 = phi ptr [ %25, %16 ], [ %197, %195 ]
  %42 = mul i64 %40, -2
  %43 = add i64 %7, %42
  %44 = icmp sge i64 %43, -11
  br i1 %44, label %45, label %131

45:                                               ; preds = %39
  br i1 %19, label %46, label %96

46:                                               ; preds = %45
  %47 = mul i64 %40, 160
  %48 = add i64 %20, %47
  %49 = getelementptr float, ptr %W.packed, i64 %48
  %50 = mul i64 %40, 80
  %51 = add i64 %8, %50
  %52 = getelementptr float, ptr %X, i64 %51
  br label %53

53:                                               ; preds = %53, %46
  %54 = phi ptr [ %49, %46 ], [ %58, %53 ]
  %55 = phi i64 [ 0, %46 ], [ %60, %53 ]
  %.024 = phi <8 x float> [ zeroinitializer, %46 ], [ %67, %53 ]
  %56 = phi ptr [ %52, %46 ], [ %62, %53 ]
  %57 = phi ptr [ %21, %46 ], [ %64, %53 ]
  %.023 = phi <8 x float> [ zeroinitializer, %46 ], [ %71, %53 ]
  %.022 = phi <8 x float> [ zeroinitializer, %46 ], [ %75, %53 ]
  %.021 = phi <8 x float> [ zeroinitializer, %46 ], [ %77, %53 ]
  %58 = getelementptr i8, ptr %54, i64 16
  %59 = getelementptr float, ptr %54, i64 640
  call void @llvm.prefetch.p0(ptr %59, i32 0, i32 2, i32 1)
  %60 = add nuw nsw i64 %55, 1
  %61 = icmp ne i64 %60, 40
  %62 = getelementptr i8, ptr %56, i64 4
  %63 = load float, ptr %56, align 4
  %.splatinsert = insertelement <8 x float> poison, float %63, i64 0
  %.splat = shufflevector <8 x float> %.splatinsert, <8 x float> poison, <8 x i32> zeroinitializer
  %64 = getelementptr i8, ptr %57, i64 64
  %65 = load <8 x float>, ptr %57, align 4
  %66 = fmul contract <8 x float> %.splat, %65
  %67 = fadd contract <8 x float> %.024, %66
  %68 = getelementptr float, ptr %57, i64 8
  %69 = load <8 x float>, ptr %68, align 4
  %70 = fmul contract <8 x float> %.splat, %69
  %71 = fadd contract <8 x float> %.023, %70
  %72 = getelementptr float, ptr %56, i64 40
  %73 = load float, ptr %72, align 4
  %.splatinsert3 = insertelement <8 x float> poison, float %73, i64 0
  %.splat4 = shufflevector <8 x float> %.splatinsert3, <8 x float> poison, <8 x i32> zeroinitializer
  %74 = fmul contract <8 x float> %.splat4, %65
  %75 = fadd contract <8 x float> %.022, %74
  %76 = fmul contract <8 x float> %.splat4, %69
  %77 = fadd contract <8 x float> %.021, %76
  br i1 %61, label %53, label %78

78:                                               ; preds = %53
  %.lcssa32 = phi <8 x float> [ %67, %53 ]
  %.lcssa31 = phi <8 x float> [ %71, %53 ]
  %.lcssa30 = phi <8 x float> [ %75, %53 ]
  %.lcssa29 = phi <8 x float> [ %77, %53 ]
  %79 = load <8 x float>, ptr %23, align 4
  %80 = fadd contract <8 x float> %.lcssa32, %79
  %81 = fcmp ogt <8 x float> %80, zeroinitializer
  %82 = select <8 x i1> %81, <8 x float> %80, <8 x float> zeroinitializer
  store <8 x float> %82, ptr %41, align 4
  %83 = load <8 x float>, ptr %26, align 4
  %84 = fadd contract <8 x float> %.lcssa31, %83
  %85 = fcmp ogt <8 x float> %84, zeroinitializer
  %86 = select <8 x i1> %85, <8 x float> %84, <8 x float> zeroinitializer
  %87 = getelementptr float, ptr %41, i64 8
  store <8 x float> %86, ptr %87, align 4
  %88 = fadd contract <8 x float> %.lcssa30, %79
  %89 = fcmp ogt <8 x float> %88, zeroinitializer
  %90 = select <8 x i1> %89, <8 x float> %88, <8 x float> zeroinitializer
  %91 = getelementptr float, ptr %41, i64 20
  store <8 x float> %90, ptr %91, align 4
  %92 = fadd contract <8 x float> %.lcssa29, %83
  %93 = fcmp ogt <8 x float> %92, zeroinitializer
  %94 = select <8 x i1> %93, <8 x float> %92, <8 x float> zeroinitializer
  %95 = getelementptr float, ptr %41, i64 28
  store <8 x float> %94, ptr %95, align 4
  br label %195

96:                                               ; preds = %45
  %97 = mul i64 %40, 160
  %98 = add i64 %27, %97
  %99 = getelementptr float, ptr %W.packed, i64 %98
  %100 = mul i64 %40, 80
  %101 = add i64 %10, %100
  %102 = getelementptr float, ptr %X, i64 %101
  br label %103

103:                                              ; preds = %103, %96
  %104 = phi ptr [ %99, %96 ], [ %108, %103 ]
  %105 = phi i64 [ 0, %96 ], [ %110, %103 ]
  %.020 = phi <4 x float> [ zeroinitializer, %96 ], [ %117, %103 ]
  %106 = phi ptr [ %102, %96 ], [ %112, %103 ]
  %107 = phi ptr [ %28, %96 ], [ %114, %103 ]
  %.019 = phi <4 x float> [ zeroinitializer, %96 ], [ %121, %103 ]
  %108 = getelementptr i8, ptr %104, i64 16
  %109 = getelementptr float, ptr %104, i64 640
  call void @llvm.prefetch.p0(ptr %109, i32 0, i32 2, i32 1)
  %110 = add nuw nsw i64 %105, 1
  %111 = icmp ne i64 %110, 40
  %112 = getelementptr i8, ptr %106, i64 4
  %113 = load float, ptr %106, align 4
  %.splatinsert7 = insertelement <4 x float> poison, float %113, i64 0
  %.splat8 = shufflevector <4 x float> %.splatinsert7, <4 x float> poison, <4 x i32> zeroinitializer
  %114 = getelementptr i8, ptr %107, i64 64
  %115 = load <4 x float>, ptr %107, align 4
  %116 = fmul contract <4 x float> %.splat8, %115
  %117 = fadd contract <4 x float> %.020, %116
  %118 = getelementptr float, ptr %106, i64 40
  %119 = load float, ptr %118, align 4
  %.splatinsert9 = insertelement <4 x float> poison, float %119, i64 0
  %.splat10 = shufflevector <4 x float> %.splatinsert9, <4 x float> poison, <4 x i32> zeroinitializer
  %120 = fmul contract <4 x float> %.splat10, %115
  %121 = fadd contract <4 x float> %.019, %120
  br i1 %111, label %103, label %122

122:                                              ; preds = %103
  %.lcssa28 = phi <4 x float> [ %117, %103 ]
  %.lcssa27 = phi <4 x float> [ %121, %103 ]
  %123 = load <4 x float>, ptr %29, align 4
  %124 = fadd contract <4 x float> %.lcssa28, %123
  %125 = fcmp ogt <4 x float> %124, zeroinitializer
  %126 = select <4 x i1> %125, <4 x float> %124, <4 x float> zeroinitializer
  store <4 x float> %126, ptr %41, align 4
  %127 = fadd contract <4 x float> %.lcssa27, %123
  %128 = fcmp ogt <4 x float> %127, zeroinitializer
  %129 = select <4 x i1> %128, <4 x float> %127, <4 x float> zeroinitializer
  %130 = getelementptr float, ptr %41, i64 20
  store <4 x float> %129, ptr %130, align 4
  br label %195

131:                                              ; preds = %39
  br i1 %31, label %132, label %168

132:                                              ; preds = %131
  %133 = mul i64 %40, 160
  %134 = add i64 %32, %133
  %135 = getelementptr float, ptr %W.packed, i64 %134
  %136 = mul i64 %40, 80
  %137 = add i64 %11, %136
  %138 = getelementptr float, ptr %X, i64 %137
  br label %139

139:                                              ; preds = %139, %132
  %140 = phi ptr [ %135, %132 ], [ %144, %139 ]
  %141 = phi i64 [ 0, %132 ], [ %146, %139 ]
  %.018 = phi <8 x float> [ zeroinitializer, %132 ], [ %153, %139 ]
  %142 = phi ptr [ %138, %132 ], [ %148, %139 ]
  %143 = phi ptr [ %33, %132 ], [ %150, %139 ]
  %.017 = phi <8 x float> [ zeroinitializer, %132 ], [ %157, %139 ]
  %144 = getelementptr i8, ptr %140, i64 16
  %145 = getelementptr float, ptr %140, i64 640
  call void @llvm.prefetch.p0(ptr %145, i32 0, i32 2, i32 1)
  %146 = add nuw nsw i64 %141, 1
  %147 = icmp ne i64 %146, 40
  %148 = getelementptr i8, ptr %142, i64 4
  %149 = load float, ptr %142, align 4
  %.splatinsert11 = insertelement <8 x float> poison, float %149, i64 0
  %.splat12 = shufflevector <8 x float> %.splatinsert11, <8 x float> poison, <8 x i32> zeroinitializer
  %150 = getelementptr i8, ptr %143, i64 64
  %151 = load <8 x float>, ptr %143, align 4
  %152 = fmul contract <8 x float> %.splat12, %151
  %153 = fadd contract <8 x float> %.018, %152
  %154 = getelementptr float, ptr %143, i64 8
  %155 = load <8 x float>, ptr %154, align 4
  %156 = fmul contract <8 x float> %.splat12, %155
  %157 = fadd contract <8 x float> %.017, %156
  br i1 %147, label %139, label %158

158:                                              ; preds = %139
  %.lcssa26 = phi <8 x float> [ %153, %139 ]
  %.lcssa25 = phi <8 x float> [ %157, %139 ]
  %159 = load <8 x float>, ptr %34, align 4
  %160 = fadd contract <8 x float> %.lcssa26, %159
  %161 = fcmp ogt <8 x float> %160, zeroinitializer
  %162 = select <8 x i1> %161, <8 x float> %160, <8 x float> zeroinitializer
  store <8 x float> %162, ptr %41, align 4
  %163 = load <8 x float>, ptr %35, align 4
  %164 = fadd contract <8 x float> %.lcssa25, %163
  %165 = fcmp ogt <8 x float> %164, zeroinitializer
  %166 = select <8 x i1> %165, <8 x float> %164, <8 x float> zeroinitializer
  %167 = getelementptr float, ptr %41, i64 8
  store <8 x float> %166, ptr %167, align 4
  br label %195

168:                                              ; preds = %131
  %169 = mul i64 %40, 160
  %170 = add i64 %36, %169
  %171 = getelementptr float, ptr %W.packed, i64 %170
  %172 = mul i64 %40, 80
  %173 = add i64 %12, %172
  %174 = getelementptr float, ptr %X, i64 %173
  br label %175

175:                                              ; preds = %175, %168
  %176 = phi ptr [ %171, %168 ], [ %180, %175 ]
  %177 = phi i64 [ 0, %168 ], [ %182, %175 ]
  %.0 = phi <4 x float> [ zeroinitializer, %168 ], [ %189, %175 ]
  %178 = phi ptr [ %174, %168 ], [ %184, %175 ]
  %179 = phi ptr [ %37, %168 ], [ %186, %175 ]
  %180 = getelementptr i8, ptr %176, i64 16
  %181 = getelementptr float, ptr %176, i64 640
  call void @llvm.prefetch.p0(ptr %181, i32 0, i32 2, i32 1)
  %182 = add nuw nsw i64 %177, 1
  %183 = icmp ne i64 %182, 40
  %184 = getelementptr i8, ptr %178, i64 4
  %185 = load float, ptr %178, align 4
  %.splatinsert15 = insertelement <4 x float> poison, float %185, i64 0
  %.splat16 = shufflevector <4 x float> %.splatinsert15, <4 x float> poison, <4 x i32> zeroinitializer
  %186 = getelementptr i8, ptr %179, i64 64
  %187 = load <4 x float>, ptr %179, align 4
  %188 = fmul contract <4 x float> %.splat16, %187
  %189 = fadd contract <4 x float> %.0, %188
  br i1 %183, label %175, label %190

190:                                              ; preds = %175
  %.lcssa = phi <4 x float> [ %189, %175 ]
  %191 = load <4 x float>, ptr %38, align 4
  %192 = fadd contract <4 x float> %.lcssa, %191
  %193 = fcmp ogt <4 x float> %192, zeroinitializer
  %194 = select <4 x i1> %193, <4 x float> %192, <4 x float> zeroinitializer
  store <4 x float> %194, ptr %41, align 4
  br label %195

195:                                              ; preds = %190, %158, %122, %78
  %196 = add nuw nsw i64 %40, 1
  %197 = getelementptr i8, ptr %41, i64 160
  %198 = icmp ne i64 %196, %15
  br i1 %198, label %39, label %199

199:                                              ; preds = %195
  %200 = add nuw nsw i64 %17, 1
  %201 = icmp ne i64 %200, 2
  br i1 %201, label %16, label %202

202:                                              ; preds = %199
  %203 = add nuw nsw i64 %6, 1
  %204 = icmp ne i64 %203, %3
  br i1 %204, label %5, label %.loopexit

.loopexit:                                        ; preds = %202
  br label %205

205:                                              ; preds = %.loopexit, %2
  ret void
}
