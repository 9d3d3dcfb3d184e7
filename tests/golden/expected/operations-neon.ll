; codegen_version 8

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
  %3 = phi ptr [ %A, %0 ], [ %113, %1 ]
  %4 = phi ptr [ %Single, %0 ], [ %123, %1 ]
  %5 = phi i64 [ 0, %0 ], [ %124, %1 ]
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
  %40 = fcmp olt float 1.000000e+01, %8
  %41 = select i1 %40, float 1.000000e+01, float %8
  %42 = call float @llvm.fmuladd.f32(float %41, float 0xC007154760000000, float 0x4168000FE0000000)
  %43 = bitcast float %42 to i32
  %44 = shl i32 %43, 23
  %45 = bitcast i32 %44 to float
  %46 = fsub float 0x4168000FE0000000, %42
  %47 = call float @llvm.fmuladd.f32(float %41, float 0xC007154760000000, float %46)
  %48 = fmul float %45, %47
  %49 = call float @llvm.fmuladd.f32(float 0xBF24295D20000000, float %47, float 0xBF55EF1380000000)
  %50 = call float @llvm.fmuladd.f32(float %49, float %47, float 0xBF83B2C3E0000000)
  %51 = call float @llvm.fmuladd.f32(float %50, float %47, float 0xBFAC6AFA40000000)
  %52 = call float @llvm.fmuladd.f32(float %51, float %47, float 0xBFCEBFBDE0000000)
  %53 = call float @llvm.fmuladd.f32(float %52, float %47, float 0xBFE62E4300000000)
  %54 = fsub float 1.000000e+00, %45
  %55 = call float @llvm.fmuladd.f32(float %48, float %53, float %54)
  %56 = fsub float 2.000000e+00, %55
  %57 = fdiv float %55, %56
  %58 = call float @llvm.copysign.f32(float %57, float %7)
  %59 = fcmp olt float 4.000000e+00, %8
  %60 = select i1 %59, float 4.000000e+00, float %8
  %61 = call float @llvm.fmuladd.f32(float 0xBF0F1BE320000000, float %60, float 0x3F42301DE0000000)
  %62 = call float @llvm.fmuladd.f32(float %61, float %60, float 0xBF5DE274C0000000)
  %63 = call float @llvm.fmuladd.f32(float %62, float %60, float 0xBF3188DF00000000)
  %64 = call float @llvm.fmuladd.f32(float %63, float %60, float 0x3F9C853740000000)
  %65 = call float @llvm.fmuladd.f32(float %64, float %60, float 0xBFC2FC2FA0000000)
  %66 = call float @llvm.fmuladd.f32(float %65, float %60, float 0xBFED63E640000000)
  %67 = call float @llvm.fmuladd.f32(float %66, float %60, float 0xBFFA0BE840000000)
  %68 = call float @llvm.fmuladd.f32(float %60, float %67, float 0x4168000FE0000000)
  %69 = bitcast float %68 to i32
  %70 = shl i32 %69, 23
  %71 = bitcast i32 %70 to float
  %72 = fsub float 0x4168000FE0000000, %68
  %73 = call float @llvm.fmuladd.f32(float %60, float %67, float %72)
  %74 = fmul float %71, %73
  %75 = call float @llvm.fmuladd.f32(float 0xBF24295D20000000, float %73, float 0xBF55EF1380000000)
  %76 = call float @llvm.fmuladd.f32(float %75, float %73, float 0xBF83B2C3E0000000)
  %77 = call float @llvm.fmuladd.f32(float %76, float %73, float 0xBFAC6AFA40000000)
  %78 = call float @llvm.fmuladd.f32(float %77, float %73, float 0xBFCEBFBDE0000000)
  %79 = call float @llvm.fmuladd.f32(float %78, float %73, float 0xBFE62E4300000000)
  %80 = fsub float 1.000000e+00, %71
  %81 = call float @llvm.fmuladd.f32(float %74, float %79, float %80)
  %82 = call float @llvm.copysign.f32(float %81, float %7)
  %83 = fmul contract float %58, %82
  %84 = fadd contract float %39, %83
  %85 = fneg float %7
  %86 = fcmp ogt float -8.900000e+01, %85
  %87 = select i1 %86, float -8.900000e+01, float %85
  %88 = fcmp olt float 8.750000e+01, %87
  %89 = select i1 %88, float 8.750000e+01, float %87
  %90 = call float @llvm.fmuladd.f32(float %89, float 0xBFF7154760000000, float 0x4168000FC0000000)
  %91 = fsub float %90, 0x4168000FC0000000
  %92 = call float @llvm.fmuladd.f32(float %91, float 0x3FE6300000000000, float %89)
  %93 = call float @llvm.fmuladd.f32(float %91, float 0xBF2BD01060000000, float %92)
  %94 = call float @llvm.fmuladd.f32(float 0xBF90FA77C0000000, float %93, float 0x3FB573B4A0000000)
  %95 = call float @llvm.fmuladd.f32(float %94, float %93, float 0xBFD555A700000000)
  %96 = call float @llvm.fmuladd.f32(float %95, float %93, float 0x3FEFFFDC20000000)
  %97 = call float @llvm.fmuladd.f32(float %96, float %93, float 0xBFFFFFFF60000000)
  %98 = call float @llvm.fmuladd.f32(float %97, float %93, float 2.000000e+00)
  %99 = bitcast float %90 to i32
  %100 = shl i32 %99, 23
  %101 = bitcast i32 %100 to float
  %102 = call float @llvm.fmuladd.f32(float %98, float %101, float 1.000000e+00)
  %103 = fdiv contract float 1.000000e+00, %102
  %104 = frem float %7, 3.000000e+00
  %105 = fcmp one float %104, 0.000000e+00
  %106 = fcmp olt float %104, 0.000000e+00
  %107 = and i1 %105, %106
  %108 = fadd float %104, 3.000000e+00
  %109 = select i1 %107, float %108, float %104
  %110 = call float @llvm.sqrt.f32(float %109)
  %111 = fdiv float %103, %110
  %112 = fsub contract float %84, %111
  %113 = getelementptr i8, ptr %3, i64 -4
  %114 = getelementptr float, ptr %3, i64 3
  %115 = load float, ptr %114, align 4
  %116 = fcmp uno float %115, %115
  %117 = bitcast float %115 to i32
  %118 = add i32 %117, 4096
  %119 = and i32 %118, -8192
  %120 = bitcast i32 %119 to float
  %121 = select i1 %116, float %115, float %120
  %122 = fadd contract float %112, %121
  %123 = getelementptr i8, ptr %4, i64 4
  store float %122, ptr %4, align 4
  %124 = add nuw nsw i64 %5, 1
  %125 = icmp ne i64 %124, 4
  br i1 %125, label %1, label %126

126:                                              ; preds = %1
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
