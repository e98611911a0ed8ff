check bench: objects/tests/page/example

objects/tests/page/example: %: %.o objects/libsupport.a objects/libflamewalk.a
	$(call show,LINK) $(LINK)
