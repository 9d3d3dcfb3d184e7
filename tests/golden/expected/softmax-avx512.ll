; codegen_version 8

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "tune-cpu"="icelake-server"
define void @hone_prepare(ptr %0, ptr %1, ptr %2) {
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "tune-cpu"="icelake-server"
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

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "tune-cpu"="icelake-server"
define internal void @share(ptr %0, i32 %1, i32 %2) {
  %4 = zext i32 %1 to i64
  %5 = mul i64 %4, 6
  %6 = zext i32 %2 to i64
  %7 = udiv i64 %5, %6
  %8 = add i64 %4, 1
  %9 = mul i64 %8, 6
  %10 = udiv i64 %9, %6
  %11 = icmp slt i64 %7, %10
  %12 = load ptr, ptr %0, align 8
  %13 = getelementptr i8, ptr %0, i64 16
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr i8, ptr %0, i64 8
  br i1 %11, label %16, label %24

16:                                               ; preds = %3
  %17 = load ptr, ptr %12, align 8
  %18 = mul i64 %4, 128
  %19 = getelementptr i8, ptr %14, i64 %18
  %20 = getelementptr i8, ptr %14, i64 64
  %21 = getelementptr i8, ptr %20, i64 %18
  %22 = getelementptr i8, ptr %12, i64 8
  %23 = load ptr, ptr %22, align 8
  call void @compute.Y(ptr %17, ptr %19, ptr %21, ptr %23, i64 %7, i64 %10)
  br label %24

24:                                               ; preds = %16, %3
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "tune-cpu"="icelake-server"
define internal void @compute.Y(ptr noalias %X, ptr noalias %Top, ptr noalias %Total, ptr noalias %Y, i64 %0, i64 %1) {
  %3 = call i64 @llvm.smin.i64(i64 6, i64 %1)
  %4 = icmp slt i64 %0, %3
  br i1 %4, label %.preheader, label %160

.preheader:                                       ; preds = %2
  br label %5

5:                                                ; preds = %157, %.preheader
  %6 = phi i64 [ %158, %157 ], [ %0, %.preheader ]
  %7 = mul i64 %6, 72
  %8 = getelementptr float, ptr %X, i64 %7
  br label %9

9:                                                ; preds = %9, %5
  %10 = phi i64 [ 0, %5 ], [ %12, %9 ]
  %.0 = phi <16 x float> [ <float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000>, %5 ], [ %17, %9 ]
  %11 = phi ptr [ %8, %5 ], [ %14, %9 ]
  %12 = add nuw nsw i64 %10, 1
  %13 = icmp ne i64 %12, 4
  %14 = getelementptr i8, ptr %11, i64 64
  %15 = load <16 x float>, ptr %11, align 4
  %16 = fcmp ogt <16 x float> %.0, %15
  %17 = select <16 x i1> %16, <16 x float> %.0, <16 x float> %15
  br i1 %13, label %9, label %18

18:                                               ; preds = %9
  %.lcssa = phi <16 x float> [ %17, %9 ]
  %19 = add i64 %7, 64
  %20 = getelementptr float, ptr %X, i64 %19
  %21 = load <8 x float>, ptr %20, align 4
  %22 = shufflevector <8 x float> %21, <8 x float> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison>
  %23 = select <16 x i1> <i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false>, <16 x float> %22, <16 x float> <float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000, float 0xFFF0000000000000>
  %24 = fcmp ogt <16 x float> %.lcssa, %23
  %25 = select <16 x i1> %24, <16 x float> %.lcssa, <16 x float> %23
  %26 = shufflevector <16 x float> %25, <16 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %27 = shufflevector <16 x float> %25, <16 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %28 = fcmp ogt <8 x float> %26, %27
  %29 = select <8 x i1> %28, <8 x float> %26, <8 x float> %27
  %30 = shufflevector <8 x float> %29, <8 x float> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %31 = shufflevector <8 x float> %29, <8 x float> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  %32 = fcmp ogt <4 x float> %30, %31
  %33 = select <4 x i1> %32, <4 x float> %30, <4 x float> %31
  %34 = shufflevector <4 x float> %33, <4 x float> poison, <2 x i32> <i32 0, i32 1>
  %35 = shufflevector <4 x float> %33, <4 x float> poison, <2 x i32> <i32 2, i32 3>
  %36 = fcmp ogt <2 x float> %34, %35
  %37 = select <2 x i1> %36, <2 x float> %34, <2 x float> %35
  %38 = extractelement <2 x float> %37, i64 0
  %39 = extractelement <2 x float> %37, i64 1
  %40 = fcmp ogt float %38, %39
  %41 = select i1 %40, float %38, float %39
  %.splatinsert = insertelement <16 x float> poison, float %41, i64 0
  %.splat = shufflevector <16 x float> %.splatinsert, <16 x float> poison, <16 x i32> zeroinitializer
  br label %42

42:                                               ; preds = %42, %18
  %43 = phi i64 [ 0, %18 ], [ %45, %42 ]
  %.011 = phi <16 x float> [ zeroinitializer, %18 ], [ %67, %42 ]
  %44 = phi ptr [ %8, %18 ], [ %47, %42 ]
  %45 = add nuw nsw i64 %43, 1
  %46 = icmp ne i64 %45, 4
  %47 = getelementptr i8, ptr %44, i64 64
  %48 = load <16 x float>, ptr %44, align 4
  %49 = fsub contract <16 x float> %48, %.splat
  %50 = fcmp ogt <16 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, %49
  %51 = select <16 x i1> %50, <16 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, <16 x float> %49
  %52 = fcmp olt <16 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, %51
  %53 = select <16 x i1> %52, <16 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, <16 x float> %51
  %54 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %53, <16 x float> <float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000>, <16 x float> <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>)
  %55 = fsub <16 x float> %54, <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>
  %56 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %55, <16 x float> <float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000>, <16 x float> %53)
  %57 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %55, <16 x float> <float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000>, <16 x float> %56)
  %58 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> <float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000>, <16 x float> %57, <16 x float> <float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000>)
  %59 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %58, <16 x float> %57, <16 x float> <float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000>)
  %60 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %59, <16 x float> %57, <16 x float> <float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000>)
  %61 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %60, <16 x float> %57, <16 x float> <float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000>)
  %62 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %61, <16 x float> %57, <16 x float> <float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00>)
  %63 = bitcast <16 x float> %54 to <16 x i32>
  %64 = shl <16 x i32> %63, <i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23>
  %65 = bitcast <16 x i32> %64 to <16 x float>
  %66 = fmul <16 x float> %62, %65
  %67 = fadd contract <16 x float> %.011, %66
  br i1 %46, label %42, label %68

68:                                               ; preds = %42
  %.lcssa12 = phi <16 x float> [ %67, %42 ]
  %.lcssa13 = phi float [ %41, %42 ]
  %69 = load <8 x float>, ptr %20, align 4
  %.splatinsert1 = insertelement <8 x float> poison, float %.lcssa13, i64 0
  %.splat2 = shufflevector <8 x float> %.splatinsert1, <8 x float> poison, <8 x i32> zeroinitializer
  %70 = fsub contract <8 x float> %69, %.splat2
  %71 = fcmp ogt <8 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, %70
  %72 = select <8 x i1> %71, <8 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, <8 x float> %70
  %73 = fcmp olt <8 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, %72
  %74 = select <8 x i1> %73, <8 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, <8 x float> %72
  %75 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %74, <8 x float> <float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000>, <8 x float> <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>)
  %76 = fsub <8 x float> %75, <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>
  %77 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %76, <8 x float> <float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000>, <8 x float> %74)
  %78 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %76, <8 x float> <float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000>, <8 x float> %77)
  %79 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> <float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000>, <8 x float> %78, <8 x float> <float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000>)
  %80 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %79, <8 x float> %78, <8 x float> <float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000>)
  %81 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %80, <8 x float> %78, <8 x float> <float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000>)
  %82 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %81, <8 x float> %78, <8 x float> <float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000>)
  %83 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %82, <8 x float> %78, <8 x float> <float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00>)
  %84 = bitcast <8 x float> %75 to <8 x i32>
  %85 = shl <8 x i32> %84, <i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23>
  %86 = bitcast <8 x i32> %85 to <8 x float>
  %87 = fmul <8 x float> %83, %86
  %88 = shufflevector <8 x float> %87, <8 x float> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison, i32 poison>
  %89 = select <16 x i1> <i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 true, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false, i1 false>, <16 x float> %88, <16 x float> zeroinitializer
  %90 = fadd contract <16 x float> %.lcssa12, %89
  %91 = shufflevector <16 x float> %90, <16 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %92 = shufflevector <16 x float> %90, <16 x float> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %93 = fadd contract <8 x float> %91, %92
  %94 = shufflevector <8 x float> %93, <8 x float> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %95 = shufflevector <8 x float> %93, <8 x float> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  %96 = fadd contract <4 x float> %94, %95
  %97 = shufflevector <4 x float> %96, <4 x float> poison, <2 x i32> <i32 0, i32 1>
  %98 = shufflevector <4 x float> %96, <4 x float> poison, <2 x i32> <i32 2, i32 3>
  %99 = fadd contract <2 x float> %97, %98
  %100 = extractelement <2 x float> %99, i64 0
  %101 = extractelement <2 x float> %99, i64 1
  %102 = fadd contract float %100, %101
  %103 = getelementptr float, ptr %Y, i64 %7
  br label %104

104:                                              ; preds = %152, %68
  %105 = phi i64 [ 0, %68 ], [ %153, %152 ]
  %106 = phi ptr [ %8, %68 ], [ %154, %152 ]
  %107 = phi ptr [ %103, %68 ], [ %155, %152 ]
  %108 = mul i64 %105, -16
  %109 = icmp sge i64 %108, -56
  br i1 %109, label %110, label %131

110:                                              ; preds = %104
  %111 = load <16 x float>, ptr %106, align 4
  %.splatinsert3 = insertelement <16 x float> poison, float %41, i64 0
  %.splat4 = shufflevector <16 x float> %.splatinsert3, <16 x float> poison, <16 x i32> zeroinitializer
  %112 = fsub contract <16 x float> %111, %.splat4
  %113 = fcmp ogt <16 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, %112
  %114 = select <16 x i1> %113, <16 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, <16 x float> %112
  %115 = fcmp olt <16 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, %114
  %116 = select <16 x i1> %115, <16 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, <16 x float> %114
  %117 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %116, <16 x float> <float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000>, <16 x float> <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>)
  %118 = fsub <16 x float> %117, <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>
  %119 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %118, <16 x float> <float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000>, <16 x float> %116)
  %120 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %118, <16 x float> <float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000>, <16 x float> %119)
  %121 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> <float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000>, <16 x float> %120, <16 x float> <float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000>)
  %122 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %121, <16 x float> %120, <16 x float> <float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000>)
  %123 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %122, <16 x float> %120, <16 x float> <float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000>)
  %124 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %123, <16 x float> %120, <16 x float> <float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000>)
  %125 = call <16 x float> @llvm.fmuladd.v16f32(<16 x float> %124, <16 x float> %120, <16 x float> <float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00>)
  %126 = bitcast <16 x float> %117 to <16 x i32>
  %127 = shl <16 x i32> %126, <i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23>
  %128 = bitcast <16 x i32> %127 to <16 x float>
  %129 = fmul <16 x float> %125, %128
  %.splatinsert5 = insertelement <16 x float> poison, float %102, i64 0
  %.splat6 = shufflevector <16 x float> %.splatinsert5, <16 x float> poison, <16 x i32> zeroinitializer
  %130 = fdiv <16 x float> %129, %.splat6
  store <16 x float> %130, ptr %107, align 4
  br label %152

131:                                              ; preds = %104
  %132 = load <8 x float>, ptr %106, align 4
  %.splatinsert7 = insertelement <8 x float> poison, float %41, i64 0
  %.splat8 = shufflevector <8 x float> %.splatinsert7, <8 x float> poison, <8 x i32> zeroinitializer
  %133 = fsub contract <8 x float> %132, %.splat8
  %134 = fcmp ogt <8 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, %133
  %135 = select <8 x i1> %134, <8 x float> <float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01, float -8.750000e+01>, <8 x float> %133
  %136 = fcmp olt <8 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, %135
  %137 = select <8 x i1> %136, <8 x float> <float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01, float 8.900000e+01>, <8 x float> %135
  %138 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %137, <8 x float> <float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000, float 0x3FF7154760000000>, <8 x float> <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>)
  %139 = fsub <8 x float> %138, <float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000, float 0x4168000FC0000000>
  %140 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %139, <8 x float> <float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000, float 0xBFE6300000000000>, <8 x float> %137)
  %141 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %139, <8 x float> <float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000, float 0x3F2BD01060000000>, <8 x float> %140)
  %142 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> <float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000, float 0x3F90FA77C0000000>, <8 x float> %141, <8 x float> <float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000, float 0x3FB573B4A0000000>)
  %143 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %142, <8 x float> %141, <8 x float> <float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000, float 0x3FD555A700000000>)
  %144 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %143, <8 x float> %141, <8 x float> <float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000, float 0x3FEFFFDC20000000>)
  %145 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %144, <8 x float> %141, <8 x float> <float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000, float 0x3FFFFFFF60000000>)
  %146 = call <8 x float> @llvm.fmuladd.v8f32(<8 x float> %145, <8 x float> %141, <8 x float> <float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00, float 2.000000e+00>)
  %147 = bitcast <8 x float> %138 to <8 x i32>
  %148 = shl <8 x i32> %147, <i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23, i32 23>
  %149 = bitcast <8 x i32> %148 to <8 x float>
  %150 = fmul <8 x float> %146, %149
  %.splatinsert9 = insertelement <8 x float> poison, float %102, i64 0
  %.splat10 = shufflevector <8 x float> %.splatinsert9, <8 x float> poison, <8 x i32> zeroinitializer
  %151 = fdiv <8 x float> %150, %.splat10
  store <8 x float> %151, ptr %107, align 4
  br label %152

152:                                              ; preds = %131, %110
  %153 = add nuw nsw i64 %105, 1
  %154 = getelementptr i8, ptr %106, i64 64
  %155 = getelementptr i8, ptr %107, i64 64
  %156 = icmp ne i64 %153, 5
  br i1 %156, label %104, label %157

157:                                              ; preds = %152
  %158 = add nuw nsw i64 %6, 1
  %159 = icmp ne i64 %158, %3
  br i1 %159, label %5, label %.loopexit

.loopexit:                                        ; preds = %157
  %.lcssa14 = phi float [ %41, %157 ]
  %.lcssa15 = phi float [ %102, %157 ]
  store float %.lcssa14, ptr %Top, align 4
  store float %.lcssa15, ptr %Total, align 4
  br label %160

160:                                              ; preds = %.loopexit, %2
  ret void
}
