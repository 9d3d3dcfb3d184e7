; codegen_version 7

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define void @hone_prepare(ptr %0, ptr %1, ptr %2) {
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define void @hone_run(ptr %0, ptr %1, ptr %2, i32 %3) {
  %5 = load ptr, ptr %0, align 8
  %6 = getelementptr i8, ptr %0, i64 48
  %7 = load ptr, ptr %6, align 8
  call void @compute.Single(ptr %5, ptr %7)
  %8 = getelementptr i8, ptr %0, i64 8
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr i8, ptr %0, i64 56
  %11 = load ptr, ptr %10, align 8
  call void @compute.Double(ptr %9, ptr %11)
  %12 = getelementptr i8, ptr %0, i64 16
  %13 = load ptr, ptr %12, align 8
  %14 = getelementptr i8, ptr %0, i64 24
  %15 = load ptr, ptr %14, align 8
  %16 = getelementptr i8, ptr %0, i64 64
  %17 = load ptr, ptr %16, align 8
  call void @compute.Half(ptr %13, ptr %15, ptr %17)
  %18 = load ptr, ptr %0, align 8
  %19 = getelementptr i8, ptr %0, i64 32
  %20 = load ptr, ptr %19, align 8
  %21 = getelementptr i8, ptr %0, i64 40
  %22 = load ptr, ptr %21, align 8
  %23 = getelementptr i8, ptr %0, i64 72
  %24 = load ptr, ptr %23, align 8
  call void @compute.Whole(ptr %18, ptr %20, ptr %22, ptr %24)
  %25 = load ptr, ptr %0, align 8
  %26 = load ptr, ptr %19, align 8
  %27 = load ptr, ptr %21, align 8
  %28 = getelementptr i8, ptr %0, i64 80
  %29 = load ptr, ptr %28, align 8
  call void @compute.Bytes(ptr %25, ptr %26, ptr %27, ptr %29)
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define internal void @compute.Single(ptr noalias %A, ptr noalias %Single) {
  br label %1

1:                                                ; preds = %1, %0
  %2 = phi ptr [ %A, %0 ], [ %6, %1 ]
  %3 = phi ptr [ %A, %0 ], [ %139, %1 ]
  %4 = phi ptr [ %Single, %0 ], [ %149, %1 ]
  %5 = phi i64 [ 0, %0 ], [ %150, %1 ]
  %6 = getelementptr i8, ptr %2, i64 4
  %7 = load float, ptr %2, align 4
  %8 = call float @llvm.fabs.f32(float %7)
  %9 = fcmp oge float %8, 0.000000e+00
  %10 = fcmp oeq float %8, 0.000000e+00
  %11 = fcmp oeq float %8, 0x7FF0000000000000
  %12 = fcmp olt float %8, 0x3810000000000000
  %13 = fmul float %8, 0x4170000000000000
  %14 = select i1 %12, float %13, float %8
  %15 = bitcast float %14 to i32
  %16 = sub i32 %15, 1060439283
  %17 = ashr i32 %16, 23
  %18 = sitofp i32 %17 to float
  %19 = select i1 %12, float 2.400000e+01, float 0.000000e+00
  %20 = fsub float %18, %19
  %21 = shl i32 %17, 23
  %22 = sub i32 %15, %21
  %23 = bitcast i32 %22 to float
  %24 = fsub float %23, 1.000000e+00
  %25 = fmul float %24, %24
  %26 = call float @llvm.fmuladd.f32(float 0x3FB65C7720000000, float %24, float 0xBFC25049E0000000)
  %27 = call float @llvm.fmuladd.f32(float %26, float %24, float 0x3FC3185260000000)
  %28 = call float @llvm.fmuladd.f32(float %27, float %24, float 0xBFC535D300000000)
  %29 = call float @llvm.fmuladd.f32(float %28, float %24, float 0x3FC98D2C00000000)
  %30 = call float @llvm.fmuladd.f32(float %29, float %24, float 0xBFD00049A0000000)
  %31 = call float @llvm.fmuladd.f32(float %30, float %24, float 0x3FD5556F40000000)
  %32 = call float @llvm.fmuladd.f32(float %31, float %24, float 0xBFDFFFFFA0000000)
  %33 = fmul float %20, 0xBF2BD01060000000
  %34 = call float @llvm.fmuladd.f32(float %25, float %32, float %33)
  %35 = fadd float %24, %34
  %36 = call float @llvm.fmuladd.f32(float %20, float 0x3FE6300000000000, float %35)
  %37 = select i1 %11, float 0x7FF0000000000000, float %36
  %38 = select i1 %10, float 0xFFF0000000000000, float %37
  %39 = select i1 %9, float %38, float 0x7FF8000000000000
  %40 = fcmp olt float %8, 6.250000e-01
  %41 = fmul float %7, %7
  %42 = fmul float %8, %41
  %43 = call float @llvm.fmuladd.f32(float 0xBF776AC1A0000000, float %41, float 0x3F95256D80000000)
  %44 = call float @llvm.fmuladd.f32(float %43, float %41, float 0xBFAB844480000000)
  %45 = call float @llvm.fmuladd.f32(float %44, float %41, float 0x3FC1107680000000)
  %46 = call float @llvm.fmuladd.f32(float %45, float %41, float 0xBFD5555340000000)
  %47 = call float @llvm.fmuladd.f32(float %42, float %46, float %8)
  %48 = fcmp olt float 1.000000e+01, %8
  %49 = select i1 %48, float 1.000000e+01, float %8
  %50 = fmul float %49, 2.000000e+00
  %51 = fcmp ogt float -8.750000e+01, %50
  %52 = select i1 %51, float -8.750000e+01, float %50
  %53 = fcmp olt float 8.900000e+01, %52
  %54 = select i1 %53, float 8.900000e+01, float %52
  %55 = call float @llvm.fmuladd.f32(float %54, float 0x3FF7154760000000, float 0x4168000FC0000000)
  %56 = fsub float %55, 0x4168000FC0000000
  %57 = call float @llvm.fmuladd.f32(float %56, float 0xBFE6300000000000, float %54)
  %58 = call float @llvm.fmuladd.f32(float %56, float 0x3F2BD01060000000, float %57)
  %59 = call float @llvm.fmuladd.f32(float 0x3F90FA77C0000000, float %58, float 0x3FB573B4A0000000)
  %60 = call float @llvm.fmuladd.f32(float %59, float %58, float 0x3FD555A700000000)
  %61 = call float @llvm.fmuladd.f32(float %60, float %58, float 0x3FEFFFDC20000000)
  %62 = call float @llvm.fmuladd.f32(float %61, float %58, float 0x3FFFFFFF60000000)
  %63 = call float @llvm.fmuladd.f32(float %62, float %58, float 2.000000e+00)
  %64 = bitcast float %55 to i32
  %65 = shl i32 %64, 23
  %66 = bitcast i32 %65 to float
  %67 = fmul float %63, %66
  %68 = fadd float %67, 1.000000e+00
  %69 = fdiv float 2.000000e+00, %68
  %70 = fsub float 1.000000e+00, %69
  %71 = select i1 %40, float %47, float %70
  %72 = call float @llvm.copysign.f32(float %71, float %7)
  %73 = fcmp olt float %8, 1.000000e+00
  %74 = call float @llvm.fmuladd.f32(float 0x3F14AE4D00000000, float %41, float 0xBF4A485EC0000000)
  %75 = call float @llvm.fmuladd.f32(float %74, float %41, float 0x3F75419F60000000)
  %76 = call float @llvm.fmuladd.f32(float %75, float %41, float 0xBF9B7FBB40000000)
  %77 = call float @llvm.fmuladd.f32(float %76, float %41, float 0x3FBCE2D200000000)
  %78 = call float @llvm.fmuladd.f32(float %77, float %41, float 0xBFD81273E0000000)
  %79 = call float @llvm.fmuladd.f32(float %78, float %41, float 0x3FF20DD760000000)
  %80 = fmul float %8, %79
  %81 = fcmp olt float 4.000000e+00, %8
  %82 = select i1 %81, float 4.000000e+00, float %8
  %83 = call float @llvm.fmuladd.f32(float 0x3F2852D4C0000000, float %82, float 0xBF6814CDC0000000)
  %84 = call float @llvm.fmuladd.f32(float %83, float %82, float 0x3F96542220000000)
  %85 = call float @llvm.fmuladd.f32(float %84, float %82, float 0xBFBA60A840000000)
  %86 = call float @llvm.fmuladd.f32(float %85, float %82, float 0xBFE46C5840000000)
  %87 = call float @llvm.fmuladd.f32(float %86, float %82, float 0xBFF2085B20000000)
  %88 = call float @llvm.fmuladd.f32(float %87, float %82, float 0xBF372E6CE0000000)
  %89 = fcmp ogt float -8.750000e+01, %88
  %90 = select i1 %89, float -8.750000e+01, float %88
  %91 = fcmp olt float 8.900000e+01, %90
  %92 = select i1 %91, float 8.900000e+01, float %90
  %93 = call float @llvm.fmuladd.f32(float %92, float 0x3FF7154760000000, float 0x4168000FC0000000)
  %94 = fsub float %93, 0x4168000FC0000000
  %95 = call float @llvm.fmuladd.f32(float %94, float 0xBFE6300000000000, float %92)
  %96 = call float @llvm.fmuladd.f32(float %94, float 0x3F2BD01060000000, float %95)
  %97 = call float @llvm.fmuladd.f32(float 0x3F90FA77C0000000, float %96, float 0x3FB573B4A0000000)
  %98 = call float @llvm.fmuladd.f32(float %97, float %96, float 0x3FD555A700000000)
  %99 = call float @llvm.fmuladd.f32(float %98, float %96, float 0x3FEFFFDC20000000)
  %100 = call float @llvm.fmuladd.f32(float %99, float %96, float 0x3FFFFFFF60000000)
  %101 = call float @llvm.fmuladd.f32(float %100, float %96, float 2.000000e+00)
  %102 = bitcast float %93 to i32
  %103 = shl i32 %102, 23
  %104 = bitcast i32 %103 to float
  %105 = fmul float %101, %104
  %106 = fsub float 1.000000e+00, %105
  %107 = select i1 %73, float %80, float %106
  %108 = call float @llvm.copysign.f32(float %107, float %7)
  %109 = fmul contract float %72, %108
  %110 = fadd contract float %39, %109
  %111 = fcmp ogt float -8.750000e+01, %7
  %112 = select i1 %111, float -8.750000e+01, float %7
  %113 = fcmp olt float 8.900000e+01, %112
  %114 = select i1 %113, float 8.900000e+01, float %112
  %115 = call float @llvm.fmuladd.f32(float %114, float 0x3FF7154760000000, float 0x4168000FC0000000)
  %116 = fsub float %115, 0x4168000FC0000000
  %117 = call float @llvm.fmuladd.f32(float %116, float 0xBFE6300000000000, float %114)
  %118 = call float @llvm.fmuladd.f32(float %116, float 0x3F2BD01060000000, float %117)
  %119 = call float @llvm.fmuladd.f32(float 0x3F90FA77C0000000, float %118, float 0x3FB573B4A0000000)
  %120 = call float @llvm.fmuladd.f32(float %119, float %118, float 0x3FD555A700000000)
  %121 = call float @llvm.fmuladd.f32(float %120, float %118, float 0x3FEFFFDC20000000)
  %122 = call float @llvm.fmuladd.f32(float %121, float %118, float 0x3FFFFFFF60000000)
  %123 = call float @llvm.fmuladd.f32(float %122, float %118, float 2.000000e+00)
  %124 = bitcast float %115 to i32
  %125 = shl i32 %124, 23
  %126 = bitcast i32 %125 to float
  %127 = fmul float %123, %126
  %128 = fadd float 1.000000e+00, %127
  %129 = fdiv float 1.000000e+00, %128
  %130 = frem float %7, 3.000000e+00
  %131 = fcmp one float %130, 0.000000e+00
  %132 = fcmp olt float %130, 0.000000e+00
  %133 = and i1 %131, %132
  %134 = fadd float %130, 3.000000e+00
  %135 = select i1 %133, float %134, float %130
  %136 = call float @llvm.sqrt.f32(float %135)
  %137 = fdiv float %129, %136
  %138 = fsub contract float %110, %137
  %139 = getelementptr i8, ptr %3, i64 -4
  %140 = getelementptr float, ptr %3, i64 3
  %141 = load float, ptr %140, align 4
  %142 = fcmp uno float %141, %141
  %143 = bitcast float %141 to i32
  %144 = add i32 %143, 4096
  %145 = and i32 %144, -8192
  %146 = bitcast i32 %145 to float
  %147 = select i1 %142, float %141, float %146
  %148 = fadd contract float %138, %147
  %149 = getelementptr i8, ptr %4, i64 4
  store float %148, ptr %4, align 4
  %150 = add nuw nsw i64 %5, 1
  %151 = icmp ne i64 %150, 4
  br i1 %151, label %1, label %152

152:                                              ; preds = %1
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define internal void @compute.Double(ptr noalias %D, ptr noalias %Double) {
  br label %1

1:                                                ; preds = %1, %0
  %2 = phi ptr [ %D, %0 ], [ %6, %1 ]
  %3 = phi ptr [ %D, %0 ], [ %10, %1 ]
  %4 = phi i64 [ 0, %0 ], [ %15, %1 ]
  %5 = phi ptr [ %Double, %0 ], [ %26, %1 ]
  %6 = getelementptr i8, ptr %2, i64 8
  %7 = load double, ptr %2, align 8
  %8 = call double @exp(double %7)
  %9 = call double @llvm.floor.f64(double %7)
  %10 = getelementptr i8, ptr %3, i64 -8
  %11 = getelementptr double, ptr %3, i64 3
  %12 = load double, ptr %11, align 8
  %13 = call double @llvm.rint.f64(double %12)
  %14 = call double @llvm.pow.f64(double %9, double %13)
  %15 = add nuw nsw i64 %4, 1
  %16 = udiv i64 %4, 2
  %17 = getelementptr double, ptr %D, i64 %16
  %18 = load double, ptr %17, align 8
  %19 = fcmp ogt double 5.000000e-01, %18
  %20 = select i1 %19, double 5.000000e-01, double %18
  %21 = fcmp uno double %20, %20
  %22 = fcmp olt double %20, %8
  %23 = select i1 %22, double %20, double %8
  %24 = select i1 %21, double %20, double %23
  %25 = fadd contract double %14, %24
  %26 = getelementptr i8, ptr %5, i64 8
  store double %25, ptr %5, align 8
  %27 = icmp ne i64 %15, 4
  br i1 %27, label %1, label %28

28:                                               ; preds = %1
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define internal void @compute.Half(ptr noalias %H, ptr noalias %G, ptr noalias %Half) {
  %1 = load i16, ptr %G, align 2
  %2 = zext i16 %1 to i32
  %3 = shl i32 %2, 16
  %4 = bitcast i32 %3 to float
  br label %5

5:                                                ; preds = %5, %0
  %6 = phi ptr [ %H, %0 ], [ %10, %5 ]
  %7 = phi i64 [ 0, %0 ], [ %13, %5 ]
  %8 = phi ptr [ %G, %0 ], [ %21, %5 ]
  %9 = phi ptr [ %Half, %0 ], [ %45, %5 ]
  %10 = getelementptr i8, ptr %6, i64 2
  %11 = load i16, ptr %6, align 2
  %12 = bitcast i16 %11 to half
  %13 = add nuw nsw i64 %7, 1
  %14 = urem i64 %7, 2
  %15 = getelementptr i16, ptr %H, i64 %14
  %16 = load i16, ptr %15, align 2
  %17 = bitcast i16 %16 to half
  %18 = fmul contract half %12, %17
  %19 = fadd contract half %18, 0xH3E00
  %20 = fpext half %19 to float
  %21 = getelementptr i8, ptr %8, i64 2
  %22 = load i16, ptr %8, align 2
  %23 = zext i16 %22 to i32
  %24 = shl i32 %23, 16
  %25 = bitcast i32 %24 to float
  %26 = fsub contract float %25, %4
  %27 = fcmp uno float %26, %26
  %28 = bitcast float %26 to i32
  %29 = add i32 %28, 32767
  %30 = lshr i32 %28, 16
  %31 = and i32 %30, 1
  %32 = add i32 %29, %31
  %33 = lshr i32 %32, 16
  %34 = select i1 %27, i32 32767, i32 %33
  %35 = trunc i32 %34 to i16
  %36 = zext i16 %35 to i32
  %37 = shl i32 %36, 16
  %38 = bitcast i32 %37 to float
  %39 = fptrunc float %38 to half
  %40 = fpext half %39 to float
  %41 = fcmp olt float %20, %40
  %42 = select i1 %41, float %20, float %40
  %43 = fptrunc float %42 to half
  %44 = bitcast half %43 to i16
  %45 = getelementptr i8, ptr %9, i64 2
  store i16 %44, ptr %9, align 2
  %46 = icmp ne i64 %13, 4
  br i1 %46, label %5, label %47

47:                                               ; preds = %5
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define internal void @compute.Whole(ptr noalias %A, ptr noalias %N, ptr noalias %U, ptr noalias %Whole) {
  %1 = load i32, ptr %N, align 4
  %2 = freeze i32 %1
  %3 = icmp eq i32 %2, 0
  %4 = icmp eq i32 %2, -1
  %5 = or i1 %3, %4
  %6 = select i1 %5, i32 1, i32 %2
  br label %7

7:                                                ; preds = %7, %0
  %8 = phi ptr [ %N, %0 ], [ %13, %7 ]
  %9 = phi ptr [ %U, %0 ], [ %16, %7 ]
  %10 = phi ptr [ %A, %0 ], [ %21, %7 ]
  %11 = phi ptr [ %Whole, %0 ], [ %56, %7 ]
  %12 = phi i64 [ 0, %0 ], [ %57, %7 ]
  %13 = getelementptr i8, ptr %8, i64 4
  %14 = load i32, ptr %8, align 4
  %15 = icmp slt i32 %14, 2
  %16 = getelementptr i8, ptr %9, i64 1
  %17 = load i8, ptr %9, align 1
  %18 = icmp eq i8 %17, 1
  %19 = xor i1 %18, true
  %20 = and i1 %15, %19
  %21 = getelementptr i8, ptr %10, i64 4
  %22 = load float, ptr %10, align 4
  %23 = fcmp une float %22, 0.000000e+00
  %24 = or i1 %20, %23
  %25 = sub i32 0, %14
  %26 = sdiv i32 %25, %6
  %27 = mul i32 %26, %6
  %28 = sub i32 %25, %27
  %29 = icmp ne i32 %28, 0
  %30 = xor i32 %28, %6
  %31 = icmp slt i32 %30, 0
  %32 = and i1 %29, %31
  %33 = sext i1 %32 to i32
  %34 = add i32 %26, %33
  %35 = select i1 %4, i32 %14, i32 %34
  %36 = select i1 %3, i32 0, i32 %35
  %37 = call i32 @llvm.abs.i32(i32 %14, i1 false)
  %38 = sdiv i32 %37, 5
  %39 = mul i32 %38, 5
  %40 = sub i32 %37, %39
  %41 = xor i32 %40, 5
  %42 = icmp slt i32 %41, 0
  %43 = add i32 %40, 5
  %44 = select i1 %42, i32 %43, i32 %40
  %45 = select i1 %24, i32 %36, i32 %44
  %46 = fcmp oge float %22, 0x41E0000000000000
  %47 = fcmp ole float %22, 0xC1E0000000000000
  %48 = or i1 %47, %46
  %49 = fcmp uno float %22, %22
  %50 = or i1 %48, %49
  %51 = select i1 %50, float 0.000000e+00, float %22
  %52 = fptosi float %51 to i32
  %53 = select i1 %47, i32 -2147483648, i32 %52
  %54 = select i1 %46, i32 2147483647, i32 %53
  %55 = add i32 %45, %54
  %56 = getelementptr i8, ptr %11, i64 4
  store i32 %55, ptr %11, align 4
  %57 = add nuw nsw i64 %12, 1
  %58 = icmp ne i64 %57, 4
  br i1 %58, label %7, label %59

59:                                               ; preds = %7
  ret void
}

; nounwind "target-features"="+fullfp16" "tune-cpu"="cortex-a76"
define internal void @compute.Bytes(ptr noalias %A, ptr noalias %N, ptr noalias %U, ptr noalias %Bytes) {
  br label %1

1:                                                ; preds = %1, %0
  %2 = phi ptr [ %U, %0 ], [ %7, %1 ]
  %3 = phi ptr [ %A, %0 ], [ %9, %1 ]
  %4 = phi ptr [ %N, %0 ], [ %18, %1 ]
  %5 = phi i64 [ 0, %0 ], [ %20, %1 ]
  %6 = phi ptr [ %Bytes, %0 ], [ %32, %1 ]
  %7 = getelementptr i8, ptr %2, i64 1
  %8 = load i8, ptr %2, align 1
  %9 = getelementptr i8, ptr %3, i64 4
  %10 = load float, ptr %3, align 4
  %11 = fcmp ogt float %10, 0.000000e+00
  %12 = select i1 %11, float %10, float 0.000000e+00
  %13 = fcmp olt float %12, 2.550000e+02
  %14 = select i1 %13, float %12, float 2.550000e+02
  %15 = fptosi float %14 to i32
  %16 = trunc i32 %15 to i8
  %17 = call i8 @llvm.umin.i8(i8 %8, i8 %16)
  %18 = getelementptr i8, ptr %4, i64 4
  %19 = load i32, ptr %4, align 4
  %20 = add nuw nsw i64 %5, 1
  %21 = trunc i64 %5 to i32
  %22 = add i32 %19, %21
  %23 = sext i32 %22 to i64
  %24 = call i64 @llvm.smax.i64(i64 %23, i64 0)
  %25 = call i64 @llvm.smin.i64(i64 %24, i64 3)
  %26 = getelementptr i8, ptr %U, i64 %25
  %27 = load i8, ptr %26, align 1
  %28 = call i8 @llvm.umax.i8(i8 %17, i8 %27)
  %29 = fcmp ole float %10, 1.000000e+00
  %30 = zext i1 %29 to i8
  %31 = mul i8 %28, %30
  %32 = getelementptr i8, ptr %6, i64 1
  store i8 %31, ptr %6, align 1
  %33 = icmp ne i64 %20, 4
  br i1 %33, label %1, label %34

34:                                               ; preds = %1
  ret void
}
