// Native code that calls its argument: a JNI method with -DJNI, and else a Node add-on.

#include <stddef.h>

#ifdef JNI
#include <jni.h>

__attribute__((noipa)) static void across(JNIEnv *env, jobject task) {
    jclass own = (*env)->GetObjectClass(env, task);
    (*env)->CallVoidMethod(env, task, (*env)->GetMethodID(env, own, "run", "()V"));
    (*env)->DeleteLocalRef(env, own);
}

JNIEXPORT void JNICALL Java_Work_bridge(JNIEnv *env, jclass work, jobject task) {
    (void)work;
    across(env, task);
}
#else
// Node-API is stable, and not every build of Node comes with its headers.
int napi_get_cb_info(void *env, void *info, size_t *count, void **words, void **self, void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **words,
                       void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*code)(void *, void *),
                         void *data, void **result);

static void *across(void *env, void *info) {
    size_t count = 1;
    void *task, *self, *result = NULL;
    napi_get_cb_info(env, info, &count, &task, &self, NULL);
    napi_call_function(env, self, task, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports) {
    napi_create_function(env, NULL, 0, across, NULL, &exports);
    return exports;
}
#endif
