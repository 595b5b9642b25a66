from greeter import greet

answer = greet("is anybody there")
print(answer)
raise SystemExit(answer != "Hello. That was three words.")
