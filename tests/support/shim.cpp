// The only part of the tests that knows googletest.
#include "support/test.h"

#include <gtest/gtest.h>

namespace
{

class CTest : public testing::Test
{
public:
    explicit CTest(void (*body)()) : body(body)
    {
    }
    void TestBody() override
    {
        test_run(body);
    }

private:
    void (*body)();
};

} // namespace

void googletest_register(const char *suite, const char *name, const char *file, int line, void (*body)())
{
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): googletest owns the factory
    testing::RegisterTest(suite, name, nullptr, nullptr, file, line, [body] { return new CTest(body); });
}

void googletest_fail(const char *file, int line, const char *message)
{
    ADD_FAILURE_AT(file, line) << message;
}

void googletest_skip(const char *reason)
{
    GTEST_SKIP() << reason;
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    int status = RUN_ALL_TESTS();
    const testing::UnitTest *tests = testing::UnitTest::GetInstance();
    printf("%d passed, %d failed, %d skipped\n", tests->successful_test_count(), tests->failed_test_count(),
           tests->skipped_test_count());
    return status;
}
