; codegen_version 8

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define void @hone_prepare(ptr %0, ptr %1, ptr %2) {
  %4 = getelementptr i8, ptr %0, i64 8
  %5 = load ptr, ptr %4, align 8
  call void @compute.W.words(ptr %5, ptr %1)
  %6 = getelementptr i8, ptr %1, i64 384
  call void @compute.Y.excess(ptr %1, ptr %6)
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define internal void @compute.W.words(ptr noalias %W, ptr noalias %W.words) {
  br label %1

1:                                                ; preds = %37, %0
  %2 = phi i64 [ 0, %0 ], [ %38, %37 ]
  %3 = mul i64 %2, 128
  %4 = getelementptr i8, ptr %W, i64 %3
  %5 = mul i64 %2, -4
  %6 = icmp sge i64 %5, -7
  %7 = icmp sge i64 %5, -6
  %8 = mul i64 %2, 32
  %9 = getelementptr i32, ptr %W.words, i64 %8
  br label %10

10:                                               ; preds = %10, %1
  %11 = phi ptr [ %4, %1 ], [ %14, %10 ]
  %12 = phi ptr [ %9, %1 ], [ %34, %10 ]
  %13 = phi i64 [ 0, %1 ], [ %35, %10 ]
  %14 = getelementptr i8, ptr %11, i64 1
  %15 = load i8, ptr %11, align 1
  %16 = zext i8 %15 to i32
  %17 = getelementptr i8, ptr %11, i64 32
  %18 = load i8, ptr %17, align 1
  %19 = zext i8 %18 to i32
  %20 = shl i32 %19, 8
  %21 = or i32 %16, %20
  %22 = getelementptr i8, ptr %11, i64 64
  %23 = select i1 %6, ptr %22, ptr @zeros
  %24 = load i8, ptr %23, align 1
  %25 = zext i8 %24 to i32
  %26 = shl i32 %25, 16
  %27 = or i32 %21, %26
  %28 = getelementptr i8, ptr %11, i64 96
  %29 = select i1 %7, ptr %28, ptr @zeros
  %30 = load i8, ptr %29, align 1
  %31 = zext i8 %30 to i32
  %32 = shl i32 %31, 24
  %33 = or i32 %27, %32
  %34 = getelementptr i8, ptr %12, i64 4
  store i32 %33, ptr %12, align 4
  %35 = add nuw nsw i64 %13, 1
  %36 = icmp ne i64 %35, 32
  br i1 %36, label %10, label %37

37:                                               ; preds = %10
  %38 = add nuw nsw i64 %2, 1
  %39 = icmp ne i64 %38, 3
  br i1 %39, label %1, label %40

40:                                               ; preds = %37
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define internal void @compute.Y.excess(ptr noalias %W.words, ptr noalias %Y.excess) {
  br label %1

1:                                                ; preds = %31, %0
  %2 = phi i64 [ 0, %0 ], [ %32, %31 ]
  %3 = phi ptr [ %Y.excess, %0 ], [ %33, %31 ]
  %4 = getelementptr i32, ptr %W.words, i64 %2
  br label %5

5:                                                ; preds = %5, %1
  %6 = phi i64 [ 0, %1 ], [ %8, %5 ]
  %.0 = phi i32 [ 0, %1 ], [ %30, %5 ]
  %7 = phi ptr [ %4, %1 ], [ %10, %5 ]
  %8 = add nuw nsw i64 %6, 1
  %9 = icmp ne i64 %8, 3
  %10 = getelementptr i8, ptr %7, i64 128
  %11 = load i32, ptr %7, align 4
  %12 = trunc i32 %11 to i8
  %13 = sext i8 %12 to i32
  %14 = mul i32 128, %13
  %15 = add i32 %.0, %14
  %16 = lshr i32 %11, 8
  %17 = trunc i32 %16 to i8
  %18 = sext i8 %17 to i32
  %19 = mul i32 128, %18
  %20 = add i32 %15, %19
  %21 = lshr i32 %11, 16
  %22 = trunc i32 %21 to i8
  %23 = sext i8 %22 to i32
  %24 = mul i32 128, %23
  %25 = add i32 %20, %24
  %26 = lshr i32 %11, 24
  %27 = trunc i32 %26 to i8
  %28 = sext i8 %27 to i32
  %29 = mul i32 128, %28
  %30 = add i32 %25, %29
  br i1 %9, label %5, label %31

31:                                               ; preds = %5
  %.lcssa = phi i32 [ %30, %5 ]
  %32 = add nuw nsw i64 %2, 1
  %33 = getelementptr i8, ptr %3, i64 4
  store i32 %.lcssa, ptr %3, align 4
  %34 = icmp ne i64 %32, 32
  br i1 %34, label %1, label %35

35:                                               ; preds = %31
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define void @hone_run(ptr %0, ptr %1, ptr %2, i32 %3) {
  %5 = load ptr, ptr %0, align 8
  call void @compute.X.words(ptr %5, ptr %2)
  %6 = getelementptr i8, ptr %0, i64 16
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr i8, ptr %1, i64 384
  call void @compute.Y(ptr %7, ptr %2, ptr %1, ptr %8)
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define internal void @compute.X.words(ptr noalias %X, ptr noalias %X.words) {
  br label %1

1:                                                ; preds = %41, %0
  %2 = phi i64 [ 0, %0 ], [ %42, %41 ]
  %3 = mul i64 %2, 10
  %4 = getelementptr i8, ptr %X, i64 %3
  %5 = mul i64 %2, 3
  %6 = getelementptr i32, ptr %X.words, i64 %5
  br label %7

7:                                                ; preds = %7, %1
  %8 = phi ptr [ %4, %1 ], [ %11, %7 ]
  %9 = phi i64 [ 0, %1 ], [ %21, %7 ]
  %10 = phi ptr [ %6, %1 ], [ %39, %7 ]
  %11 = getelementptr i8, ptr %8, i64 4
  %12 = load i8, ptr %8, align 1
  %13 = add i8 %12, -128
  %14 = zext i8 %13 to i32
  %15 = getelementptr i8, ptr %8, i64 1
  %16 = load i8, ptr %15, align 1
  %17 = add i8 %16, -128
  %18 = zext i8 %17 to i32
  %19 = shl i32 %18, 8
  %20 = or i32 %14, %19
  %21 = add nuw nsw i64 %9, 1
  %22 = mul i64 %9, -4
  %23 = icmp sge i64 %22, -7
  %24 = getelementptr i8, ptr %8, i64 2
  %25 = select i1 %23, ptr %24, ptr @zeros
  %26 = load i8, ptr %25, align 1
  %27 = add i8 %26, -128
  %28 = zext i8 %27 to i32
  %29 = shl i32 %28, 16
  %30 = or i32 %20, %29
  %31 = icmp sge i64 %22, -6
  %32 = getelementptr i8, ptr %8, i64 3
  %33 = select i1 %31, ptr %32, ptr @zeros
  %34 = load i8, ptr %33, align 1
  %35 = add i8 %34, -128
  %36 = zext i8 %35 to i32
  %37 = shl i32 %36, 24
  %38 = or i32 %30, %37
  %39 = getelementptr i8, ptr %10, i64 4
  store i32 %38, ptr %10, align 4
  %40 = icmp ne i64 %21, 3
  br i1 %40, label %7, label %41

41:                                               ; preds = %7
  %42 = add nuw nsw i64 %2, 1
  %43 = icmp ne i64 %42, 2
  br i1 %43, label %1, label %44

44:                                               ; preds = %41
  ret void
}

; nounwind "prefer-vector-width"="512" "target-cpu"="x86-64-v4" "target-features"="+avx512vnni" "tune-cpu"="icelake-server"
define internal void @compute.Y(ptr noalias %Y, ptr noalias %X.words, ptr noalias %W.words, ptr noalias %Y.excess) {
  %1 = load <16 x i32>, ptr %Y.excess, align 4
  %2 = getelementptr i32, ptr %Y.excess, i64 16
  %3 = load <16 x i32>, ptr %2, align 4
  br label %4

4:                                                ; preds = %23, %0
  %5 = phi i64 [ 0, %0 ], [ %24, %23 ]
  %6 = phi ptr [ %Y, %0 ], [ %26, %23 ]
  %7 = mul i64 %5, 3
  %8 = getelementptr i32, ptr %X.words, i64 %7
  br label %9

9:                                                ; preds = %9, %4
  %10 = phi i64 [ 0, %4 ], [ %13, %9 ]
  %.03 = phi <16 x i32> [ zeroinitializer, %4 ], [ %19, %9 ]
  %11 = phi ptr [ %8, %4 ], [ %15, %9 ]
  %12 = phi ptr [ %W.words, %4 ], [ %17, %9 ]
  %.0 = phi <16 x i32> [ zeroinitializer, %4 ], [ %22, %9 ]
  %13 = add nuw nsw i64 %10, 1
  %14 = icmp ne i64 %13, 3
  %15 = getelementptr i8, ptr %11, i64 4
  %16 = load i32, ptr %11, align 4
  %.splatinsert = insertelement <16 x i32> poison, i32 %16, i64 0
  %.splat = shufflevector <16 x i32> %.splatinsert, <16 x i32> poison, <16 x i32> zeroinitializer
  %17 = getelementptr i8, ptr %12, i64 128
  %18 = load <16 x i32>, ptr %12, align 4
  %19 = call <16 x i32> @llvm.x86.avx512.vpdpbusd.512(<16 x i32> %.03, <16 x i32> %.splat, <16 x i32> %18)
  %20 = getelementptr i32, ptr %12, i64 16
  %21 = load <16 x i32>, ptr %20, align 4
  %22 = call <16 x i32> @llvm.x86.avx512.vpdpbusd.512(<16 x i32> %.0, <16 x i32> %.splat, <16 x i32> %21)
  br i1 %14, label %9, label %23

23:                                               ; preds = %9
  %.lcssa4 = phi <16 x i32> [ %19, %9 ]
  %.lcssa = phi <16 x i32> [ %22, %9 ]
  %24 = add nuw nsw i64 %5, 1
  %25 = sub <16 x i32> %.lcssa4, %1
  %26 = getelementptr i8, ptr %6, i64 128
  store <16 x i32> %25, ptr %6, align 4
  %27 = sub <16 x i32> %.lcssa, %3
  %28 = getelementptr i32, ptr %6, i64 16
  store <16 x i32> %27, ptr %28, align 4
  %29 = icmp ne i64 %24, 2
  br i1 %29, label %4, label %30

30:                                               ; preds = %23
  ret void
}
