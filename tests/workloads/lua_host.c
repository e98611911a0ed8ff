// Runs Lua on two threads, each with a state of its own. The second resumes a coroutine from C.
#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#include <pthread.h>

static const char script[] =
    "local function spin() local s = 0 for i = 1, 1e5 do s = s + i % 7 end return s end\n"
    "function called_back() return spin() + 1 end\n"
    "function first() for i = 1, 600 do host_function() end end\n"
    "function second() while true do spin() coroutine.yield() end end\n";

static int host_function(lua_State *lua)
{
    lua_getglobal(lua, "called_back");
    lua_call(lua, 0, 0);
    return 0;
}

static lua_State *new_state(void)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "host_function", host_function);
    luaL_loadbuffer(lua, script, sizeof script - 1, "@host.lua");
    lua_call(lua, 0, 0);
    return lua;
}

static void *resume_often(void *unused)
{
    lua_State *coroutine = lua_newthread(new_state());
    lua_getglobal(coroutine, "second");
    for (int i = 0; i < 600; i++)
        lua_resume(coroutine, 0);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, resume_often, NULL);
    lua_State *lua = new_state();
    lua_getglobal(lua, "first");
    lua_call(lua, 0, 0);
    return pthread_join(thread, NULL);
}
