add_python_tests(accuracy test_*.py)
