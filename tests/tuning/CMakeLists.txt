# The core's surgery and training, on models as ONNX has them.
tenon_add_test(tuning_test
  SOURCES surgery_test.cpp training_test.cpp
  LIBRARIES tenon_test_onnx_models)
